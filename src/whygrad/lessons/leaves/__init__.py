from whygrad.lessons import Lesson

LESSON = Lesson(
    id="01_leaves",
    title="Leaves",
    question="Why is my gradient None, even with retain_grad?",
    minutes=25,
    exercise_file="leaves_exercises.ipynb",
    package=__name__,
)
