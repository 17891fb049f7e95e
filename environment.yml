name: whygrad
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch-cpu=2.13
  - anywidget>=0.9
  - filelock>=3.13
  - ipywidgets>=8.1,<9
  - jupyterlab>=4.4,<5
  - matplotlib-base>=3.8
  - nbgrader>=0.9.5,<0.10
  - pyyaml>=6
  - sqlalchemy>=2,<2.2
  - pip
  - pip:
      - -e .[cluster,test]
