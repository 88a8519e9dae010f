"""How large, small or negative a random variable gets, however rarely.

`bounds` proves the ordinary cases harmless in microseconds. For the rest, `chart` searches the whole
support for a witness and `divergence` follows tails and poles, both confirming in `precise` arithmetic.
"""
