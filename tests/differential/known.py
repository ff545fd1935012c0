"""Every difference that the test lets pass. Each is a test of (request, Redis's reply, ours) that states its reason.

These would leave the servers with different data, and so are never sent:
- With a BITFIELD operand near -2^63, Redis's check for overflow itself overflows.
- SET with GET and a malformed digest gets two replies from Redis. We give the error alone.
- LSET at an index near 2^63 changes an element of a short list in Redis. We refuse it.
- With ENTRIESADDED near 2^63, Redis's counters wrap around. Ours stop.
- With ACKED and a MAXLEN above 0, Redis looks no further than the first node that it could not drop whole.
- Redis refuses its own DUMP of a stream that XDEL and then trimming have emptied. So no empty stream is restored.
"""

from resp import error_of, items_of


def equal_but_for(theirs, ours, excuse):
    """Whether two replies have the same shape, and `excuse` holds for every two leaves that differ."""
    if theirs == ours:
        return True
    their_items, our_items = items_of(theirs), items_of(ours)
    if not their_items or not our_items:
        return excuse(theirs, ours)
    return (type(theirs) is type(ours) and len(their_items) == len(our_items)
            and all(equal_but_for(*pair, excuse) for pair in zip(their_items, our_items)))


def same_double(theirs, ours):
    if isinstance(theirs, tuple) and isinstance(ours, tuple) and theirs[0] == ours[0] == ",":
        theirs, ours = theirs[1], ours[1]
    try:
        return float(theirs) == float(ours)
    except (TypeError, ValueError):
        return False


def options_first(words, theirs, ours):
    """Of bad options and a missing or wrong-type key, we name the options."""
    return (words[0] in (b"XCLAIM", b"XINFO", b"HSCAN", b"SSCAN", b"ZSCAN", b"BLMPOP", b"BZMPOP")
            and error_of(ours).startswith(b"ERR")
            and (error_of(theirs).startswith((b"WRONGTYPE", b"NOGROUP", b"ERR no such key")) or theirs == [b"0", []]))


def double_digits(words, theirs, ours):
    """A double may be written with other digits of the same value, and zero with or without its sign."""
    return words[0].startswith((b"Z", b"BZ", b"INCREX")) and equal_but_for(theirs, ours, same_double)


def approximate_trimming(words, theirs, ours):
    """Approximate trimming stops at our pages, not at Redis's nodes."""
    return words[0] == b"XTRIM" and b"301" in words and theirs[0] == ours[0] == ":"


def radix_tree(words, theirs, ours):
    """A stream has no radix tree for XINFO to describe."""
    def without_tree(reply):
        items = items_of(reply)
        return [pair for pair in zip(items[::2], items[1::2]) if not pair[0].startswith(b"radix-tree-")]

    return (words[:2] == [b"XINFO", b"STREAM"] and type(theirs) is type(ours) and items_of(theirs)
            and without_tree(theirs) == without_tree(ours))


def watched_groups(words, theirs, ours):
    """A change to a stream's groups or last id aborts a transaction that watches the stream."""
    changes = (b"XGROUP", b"XREADGROUP", b"XACK", b"XCLAIM", b"XAUTOCLAIM", b"XSETID", b"XNACK",
               b"XACKDEL", b"XDELEX")
    return words[0] == b"EXEC" and len(words) > 1 and words[1] in changes and theirs == [] and not error_of(ours)


def watched_bitfield(words, theirs, ours):
    """A BITFIELD that fails on overflow, but lengthens the string, aborts a transaction that watches it."""
    return words[:2] == [b"EXEC", b"BITFIELD"] and b"FAIL" in words and theirs == [] and not error_of(ours)


def nul_in_error(words, theirs, ours):
    """An error that quotes an argument goes on after a NUL in it."""
    return (error_of(theirs) and any(b"\0" in word for word in words)
            and error_of(ours).replace(b" ", b"") == error_of(theirs).replace(b" ", b""))


def expired_in_dbsize(words, theirs, ours):
    """A key written with a past expiry is never stored, where Redis counts it until it gets round to it."""
    return words[0] == b"DBSIZE" and theirs[0] == ours[0] == ":" and 0 < int(theirs[1]) - int(ours[1]) <= 4


def old_errors(words, theirs, ours):
    """Redis 7.0 words these commands' errors otherwise than 8.8, or overlooks the bad argument."""
    if words[0] in (b"LPOS", b"BITPOS", b"BITCOUNT"):
        return error_of(ours).startswith(b"ERR")
    return error_of(ours) and error_of(theirs).startswith((b"ERR Unbalanced XREAD", b"ERR timeout is negative"))


DIFFERENCES = [options_first, double_digits, approximate_trimming, radix_tree, watched_groups, nul_in_error,
               watched_bitfield, expired_in_dbsize]
DIFFERENCES_FROM_OLD_REDIS = [old_errors]


def known_difference(words, theirs, ours, old_redis):
    """Gives the reason why the two replies may differ, or None."""
    tests = DIFFERENCES + DIFFERENCES_FROM_OLD_REDIS if old_redis else DIFFERENCES
    return next((test.__doc__ for test in tests if test(words, theirs, ours)), None)
