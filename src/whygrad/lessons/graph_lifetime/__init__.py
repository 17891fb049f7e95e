from whygrad.lessons import Lesson

LESSON = Lesson(
    id="08_graph_lifetime",
    title="The life of a graph",
    question="Why does my second backward fail?",
    minutes=30,
    exercise_file="graph_lifetime_exercises.ipynb",
    package=__name__,
)
