from whygrad.lessons import Lesson

LESSON = Lesson(
    id="10_capstone",
    title="Capstone",
    question="Why does this program not learn?",
    minutes=15,
    exercise_file="capstone_exercises.ipynb",
    package=__name__,
)
