"""estimate-v1: the o200k_base token count of a text, estimated without its vocabulary."""


def estimate_tokens(text: str) -> int:
    return (len(text.encode("utf-8", "replace")) + 3) // 4
