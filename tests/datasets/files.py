def touch(folder, *names):
    """Make empty files, which is all that listing a dataset looks at."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder
