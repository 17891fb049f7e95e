from whygrad.lessons import Lesson

LESSON = Lesson(
    id="03_sum_of_gradients",
    title="The gradient of a sum",
    question="Why is the gradient of a sum not the sum of the gradients?",
    minutes=25,
    exercise_file="sum_of_gradients_exercises.ipynb",
    package=__name__,
)
