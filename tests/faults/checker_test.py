"""Each rule passes a sound history, and fails on the smallest change that breaks it."""

import unittest

from checker import (Broken, check_ballast, check_copies, check_pairs, check_queue, check_replies, check_schedule,
                     check_stream)
from history import Op, Outcome
from nemesis import Episode
from report import count_failovers, measure
from wire import Refusal

OK, REFUSED, UNKNOWN = Outcome.OK, Outcome.REFUSED, Outcome.UNKNOWN
A, B = ("1-0", "a"), ("2-0", "b")


def write(value, outcome=OK, **rest):
    return Op("key", "write", value, outcome, **rest)


def got(kind, reply, outcome=OK, **rest):
    return Op("key", kind, None, outcome, reply, **rest)


def ack(entry, outcome=OK, **rest):
    return Op("key", "ack", [entry], outcome, **rest)


class RuleTest(unittest.TestCase):
    def expect(self, findings, *rules):
        self.assertEqual({rule for rule, _ in findings}, set(rules))


class WriteTest(RuleTest):
    """The rules that hold in every workload."""

    ordered = {
        "queue": lambda ops, values: check_queue(ops, [], values),
        "pairs": lambda ops, values: check_pairs(ops, values, values),
        "stream": lambda ops, values: check_stream(ops, list(enumerate(values)), [], 0),
    }

    def expect_in(self, checks, ops, values, *rules):
        for name, check in checks.items():
            with self.subTest(name, values=values):
                self.expect(check(ops, list(values)), *rules)

    def test_each_write_is_there_as_its_outcome_says(self):
        checks = self.ordered | {"schedule": check_schedule}
        ops = [write("a"), write("u", UNKNOWN), write("r", REFUSED)]
        self.expect_in(checks, ops, "a")
        self.expect_in(checks, ops, "au")
        self.expect_in(checks, ops, "u", Broken.LOST)
        self.expect_in(checks, ops, "ar", Broken.REFUSED_BUT_DONE)
        self.expect_in(checks, ops, "ax", Broken.NEVER_WRITTEN)
        self.expect_in(checks, ops, "aa", Broken.TWICE)
        self.expect_in(checks, ops, "auu", Broken.TWICE)

    def test_a_connection_keeps_its_order(self):
        self.expect_in(self.ordered, [write("a", UNKNOWN), write("b", UNKNOWN)], "ba", Broken.ORDER)

    def test_a_write_follows_those_that_were_acknowledged_before_it(self):
        later = write("b", link=2, start=3, end=4)
        self.expect_in(self.ordered, [write("a", start=1, end=2), later], "ba", Broken.ORDER)
        self.expect_in(self.ordered, [write("a", start=1, end=5), later], "ba")
        self.expect_in(self.ordered, [write("a", UNKNOWN, start=1, end=2), later], "ba")

    def test_a_read_may_be_stale_but_not_undone(self):
        ops = [write("a", UNKNOWN), write("b", UNKNOWN), got("move", None, UNKNOWN), got("move", None, UNKNOWN)]
        checks = {"queue": lambda ops, values: check_queue(ops, values, []), "schedule": check_schedule,
                  "pairs": self.ordered["pairs"]}
        ops.append(got("read", [1, ["a"], 1, ["a"]]))
        self.expect_in(checks, ops, "ab")
        self.expect_in(checks, ops, "b", Broken.READ_UNDONE)
        self.expect_in(checks, ops, "", Broken.READ_UNDONE)


class QueueTest(RuleTest):
    def test_a_move_stays_done(self):
        ops = [write("a"), got("move", "a")]
        self.expect(check_queue(ops, ["a"], []))
        self.expect(check_queue(ops, [], ["a"]), Broken.DELIVERY_UNDONE)
        self.expect(check_queue([*ops, got("move", "a")], ["a"], []), Broken.DELIVERY_UNDONE)

    def test_only_a_move_without_a_reply_may_take_a_value_unseen(self):
        self.expect(check_queue([write("a"), got("move", None, UNKNOWN)], ["a"], []))
        self.expect(check_queue([write("a"), got("move", "READONLY", REFUSED)], ["a"], []), Broken.STRAY_DELIVERY)


class StreamTest(RuleTest):
    delivered = [write("a", reply="1-0"), got("deliver", [A])]

    def test_an_entry_keeps_its_id(self):
        self.expect(check_stream([write("a", reply="2-0")], [A], [], 0), Broken.LOST)

    def test_what_was_delivered_is_there(self):
        self.expect(check_stream([write("a", UNKNOWN), got("deliver", [A])], [], [], 0), Broken.READ_UNDONE)

    def test_a_delivery_is_pending_until_it_is_acknowledged(self):
        self.expect(check_stream(self.delivered, [A], ["1-0"], 1))
        self.expect(check_stream(self.delivered, [A], [], 1), Broken.DELIVERY_UNDONE)
        self.expect(check_stream(self.delivered, [A], [], 0), Broken.DELIVERY_UNDONE)
        self.expect(check_stream([*self.delivered, ack(A, REFUSED)], [A], [], 1), Broken.REFUSED_BUT_DONE)
        for pending in [], ["1-0"]:
            self.expect(check_stream([*self.delivered, ack(A, UNKNOWN)], [A], pending, 1))

    def test_an_entry_is_new_only_once(self):
        self.expect(check_stream([*self.delivered, got("claim", [A])], [A], ["1-0"], 1))
        self.expect(check_stream([*self.delivered, got("deliver", [A])], [A], ["1-0"], 1), Broken.DELIVERY_UNDONE)

    def test_an_acknowledged_entry_never_comes_back(self):
        ops = [*self.delivered, ack(A, start=1, end=3)]
        self.expect(check_stream(ops, [A], [], 1))
        self.expect(check_stream([*ops, got("claim", [A], start=2)], [A], [], 1))
        self.expect(check_stream(ops, [A], ["1-0"], 1), Broken.ACK_UNDONE)
        self.expect(check_stream(ops, [A], [], 0), Broken.ACK_UNDONE, Broken.DELIVERY_UNDONE)
        for kind in "claim", "deliver":
            self.expect(check_stream([*ops, got(kind, [A], start=4)], [A], [], 1), Broken.ACK_UNDONE)


class OtherRulesTest(RuleTest):
    def test_pairs_are_whole_at_the_end_and_in_every_read(self):
        ops = [write("a", UNKNOWN)]
        self.expect(check_pairs(ops, ["a"], []), Broken.TORN_PAIR)
        self.expect(check_pairs([*ops, got("read", [1, ["a"], 0, []])], ["a"], ["a"]), Broken.TORN_PAIR)

    def test_ballast_is_what_was_written(self):
        self.expect(check_ballast([write("a")], "a", ["0", "1"], ["0", "1"]))
        self.expect(check_ballast([write("a")], "b", [], []), Broken.NEVER_WRITTEN)
        self.expect(check_ballast([write("a")], "a", ["0", "1"], ["0"]), Broken.LOST)

    def test_nodes_are_equal(self):
        self.expect(check_copies({"one": {"list": [A]}, "two": {"list": [A]}}))
        self.expect(check_copies({"one": {"list": [A]}, "two": {"list": [A]}, "three": {"list": [B]}}), Broken.UNEQUAL)

    def test_errors_are_only_those_of_a_node_that_cannot_serve(self):
        self.expect(check_replies([write("a", REFUSED, reply=Refusal("READONLY no"))], []))
        self.expect(check_replies([write("a", REFUSED, reply=Refusal("NOGROUP no"))], []), Broken.ODD_ERROR)
        self.expect(check_replies([write("a", reply=[1, Refusal("READONLY no")])], []), Broken.ODD_ERROR)

    def test_an_empty_history_does_not_pass(self):
        self.expect(check_replies([got("move", "a")], ["move"]))
        self.expect(check_replies([got("move", None), got("move", "LOADING", REFUSED)], ["move"]), Broken.IDLE)


class ReportTest(unittest.TestCase):
    ops = [write("a", start=0, end=1, epoch=1), write("b", start=1, end=3, epoch=1),
           write("c", UNKNOWN, start=3, end=4, epoch=2), write("d", start=6, end=7, epoch=3),
           write("e", start=9, end=10, epoch=4)]
    episodes = [Episode("kill", False, 2, 7.5), Episode("hand-over", True, 8, 11)]

    def test_only_epochs_that_served_are_counted(self):
        self.assertEqual(count_failovers(self.ops, self.episodes), (1, 1))

    def test_a_reply_that_was_on_its_way_does_not_end_an_outage(self):
        self.assertEqual(measure(self.ops, self.episodes), {"kill": [(5, 4)], "hand-over": [(2, 3)]})
