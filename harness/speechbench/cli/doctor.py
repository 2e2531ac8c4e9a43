"""`speechbench doctor`."""


def doctor() -> None:
    """Show the environment, and whatever in it would spoil a measurement."""
    from ..report.environment import environment_table
    from ..report.terminal import lay_out, wrapped
    from .diagnosis import diagnose

    environment, problems = diagnose()
    print(lay_out(environment_table(environment)), end="\n\n")
    for problem in problems:
        print(wrapped(problem, "warning: "))
    if not problems:
        print("Nothing was found that would spoil a measurement.")
