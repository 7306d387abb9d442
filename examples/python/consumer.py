"""Follows a topic of standing decisions, and prints each verdict that changes. See docs/consuming.md.

python consumer.py 127.0.0.1:9092 freeboard.demo.decisions.headroom
"""

import argparse
import sys
import time

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

import decision_pb2 as pb

CLOCK_TOLERANCE_SECONDS = 5
VERDICTS = {pb.VERDICT_ALLOW: "ALLOW", pb.VERDICT_WARN: "WARN", pb.VERDICT_DENY: "DENY"}


class Standing:
    """The latest decision of each subject of one topic, and that topic's latest heartbeat."""

    def __init__(self) -> None:
        """Knows nothing yet."""
        self.decisions: dict[str, pb.Decision] = {}
        self.heartbeat: pb.Decision | None = None

    def apply(self, decision: pb.Decision) -> None:
        """Takes the topic's next record."""
        if decision.HasField("heartbeat"):
            self.heartbeat = decision
        elif decision.verdict == pb.VERDICT_WITHDRAWN:
            self.decisions.pop(decision.subject, None)
        else:
            self.decisions[decision.subject] = decision

    def is_current(self, now: float) -> bool:
        """Whether the decisions may be relied on at this Unix time."""
        if self.heartbeat is None:
            return False
        dated = self.heartbeat.time.ToNanoseconds() / 1e9
        valid_until = self.heartbeat.heartbeat.valid_until.ToNanoseconds() / 1e9
        return dated - CLOCK_TOLERANCE_SECONDS <= now <= valid_until

    def verdicts(self, now: float) -> dict[str, str]:
        """Each subject's verdict and reason. A verdict from a later version counts as unknown."""
        if not self.is_current(now):
            return dict.fromkeys(self.decisions, "UNKNOWN Stale")
        return {subject: f"{VERDICTS.get(it.verdict, 'UNKNOWN')} {it.reason}" for subject, it in self.decisions.items()}


def connect(brokers: str, topic: str) -> Consumer:
    """Reads the topic's one partition from its start. It joins no group, and keeps no offset."""
    consumer = Consumer(
        {
            "bootstrap.servers": brokers,
            "group.id": "freeboard-example",
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "error",
            "topic.metadata.refresh.interval.ms": 5000,
        }
    )
    consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
    return consumer


def follow(consumer: Consumer) -> None:
    """Prints until it is interrupted."""
    standing, caught_up = Standing(), False
    shown: dict[str, str] = {}
    while True:
        # The timeout matters: a heartbeat expires without any record to say so.
        record = consumer.poll(0.2)
        error = None if record is None else record.error()
        if record is not None and error is None:
            standing.apply(pb.Decision.FromString(record.value() or b""))
            continue
        if error is not None and error.code() == KafkaError._PARTITION_EOF:
            caught_up = True
        elif error is not None and error.code() == KafkaError._AUTO_OFFSET_RESET:
            sys.exit("the topic was recreated; start again")
        elif error is not None:
            print(error.str(), file=sys.stderr)
        if caught_up:
            verdicts = standing.verdicts(time.time())
            for subject in sorted(shown.keys() | verdicts.keys()):
                if shown.get(subject) != verdicts.get(subject):
                    print(subject, verdicts.get(subject, "WITHDRAWN"), flush=True)
            shown = verdicts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("brokers", help="HOST:PORT[,HOST:PORT]")
    parser.add_argument("topic", help="freeboard.CLUSTER.decisions.headroom, or …hold")
    arguments = parser.parse_args()
    try:
        follow(connect(arguments.brokers, arguments.topic))
    except KeyboardInterrupt:
        sys.exit(130)
