from whygrad.lessons import Lesson

LESSON = Lesson(
    id="07_nan_gradients",
    title="NaN gradients",
    question="Why is my gradient NaN when my loss is finite?",
    minutes=30,
    exercise_file="nan_gradients_exercises.ipynb",
    package=__name__,
)
