from whygrad.lessons import Lesson

LESSON = Lesson(
    id="00_start_here",
    title="Start here",
    question="What do the lessons assume?",
    minutes=15,
    exercise_file=None,
    package=__name__,
)
