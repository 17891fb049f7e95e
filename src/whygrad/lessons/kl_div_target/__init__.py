from whygrad.lessons import Lesson

LESSON = Lesson(
    id="05_kl_div_target",
    title="Learning a label",
    question="Why is my gradient of a gradient zero?",
    minutes=55,
    exercise_file="kl_div_target_exercises.ipynb",
    package=__name__,
)
