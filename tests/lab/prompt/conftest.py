from support.homes import home, leaves_nothing  # noqa: F401
