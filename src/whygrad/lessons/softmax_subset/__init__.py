from whygrad.lessons import Lesson

LESSON = Lesson(
    id="04_softmax_subset",
    title="Softmax over a subset",
    question="Why is a gradient that should be zero -5.8e-08?",
    minutes=30,
    exercise_file="softmax_subset_exercises.ipynb",
    package=__name__,
)
