def explode():
    raise ValueError("boom")
