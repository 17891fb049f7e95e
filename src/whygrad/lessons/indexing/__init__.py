from whygrad.lessons import Lesson

LESSON = Lesson(
    id="02_indexing",
    title="Indexing",
    question="Why does indexing change my grad_fn, and where did the inf come from?",
    minutes=25,
    exercise_file="indexing_exercises.ipynb",
    package=__name__,
)
