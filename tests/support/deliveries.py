"""What the tests of targets ask about a delivery."""

from tests.support.runs import command, sections


def sent(result):
    report = result.summary["target"]
    return {
        name: report[name] for name in ("written", "merged", "deleted", "failed") if report[name]
    }


def verify(output, target, *flags, status=0):
    return command("verify", output.url, *target.flags, "--json", *flags, status=status)


def assert_in_step(output, target):
    assert target.documents() == sections(output)
    verify(output, target)
