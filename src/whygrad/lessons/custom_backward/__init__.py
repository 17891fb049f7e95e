from whygrad.lessons import Lesson

LESSON = Lesson(
    id="09_custom_backward",
    title="A backward of your own",
    question="Is my hand-written backward right?",
    minutes=30,
    exercise_file="custom_backward_exercises.ipynb",
    package=__name__,
)
