def event() -> None:
    pass
