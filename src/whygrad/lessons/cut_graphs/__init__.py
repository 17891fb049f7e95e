from whygrad.lessons import Lesson

LESSON = Lesson(
    id="06_cut_graphs",
    title="Cut graphs",
    question="Why does part of my model never learn?",
    minutes=30,
    exercise_file="cut_graphs_exercises.ipynb",
    package=__name__,
)
