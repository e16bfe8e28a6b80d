"""The promises of night.py, and its figures. They rest on git, the check and the ledger, and not on what `run` says."""

from collections import Counter

from night_member import DOLLARS_A_TURN, LEAD, PERSON, title

CHECK = "! grep -r BROKEN parts"
INTERVALS = (2, 6, 24)
# The tasks page promises 75 minutes, and an hour for each agent that a task climbs through. That is two at most.
PROMISED_SECONDS = (5 + 2 * 4) * INTERVALS[1]
# A prompt has the states of the team, whose words differ in length.
PROMPT_SLACK = 1.02
MEMORY_SLACK = 1.1


def is_hopeless(task):
    return title(task)[2] in ("failing member", "never mended", "failing lead")


def is_about(alert, task):
    """It is the task itself, or `run`'s question about it."""
    return alert["id"] == task["id"] or task["id"][:8] in alert["subject"]


def entries(facts, what):
    return [entry for entry in facts["ledger"] if entry["what"] == what]


def jobs(facts):
    return {title(task)[0]: task for task in facts["tasks"] if "job" not in task}


def is_green(facts, job):
    seen = facts["commits"].get(job.get("result", {}).get("commit"))
    number = title(job)[0]
    if job["state"] != "done" or seen is None:
        return False
    return seen["passes"] and {f"{number}a", f"{number}b"} <= set(seen["parts"])


def has_all_work_once(facts):
    """`main` has each part of each green job and each of the colleague's lines, and nothing else."""
    green = [number for number, job in jobs(facts).items() if job["state"] == "done"]
    parts = ["first", *(number + letter for number in green for letter in "ab")]
    pushed = [entry["line"] for entry in entries(facts, "push")]
    return facts["main"]["parts"] == sorted(parts) and sorted(facts["main"]["changes"]) == sorted(parts + pushed)


def seconds_to_alert(facts):
    """For each hopeless job, from the first turn for it until it or a part of it alerts the person."""
    found = []
    for number in (number for number, job in jobs(facts).items() if is_hopeless(job)):
        tasks = [task for task in facts["tasks"] if title(task)[0] == number]
        began = [entry["at"] for entry in entries(facts, "began") if number in entry["jobs"]]
        alerts = [entry for entry in entries(facts, "alert") if any(is_about(entry["alert"], task) for task in tasks)]
        if began and alerts:
            found.append(round(alerts[0]["at"] - began[0]))
    return found


def first_prompts(facts):
    """The bytes of the lead's conversation as each job begins."""
    sizes = {}
    for entry in entries(facts, "began"):
        for number in entry["jobs"] if entry["agent"] == LEAD else []:
            sizes.setdefault(number, entry["prompt_bytes"])
    return list(sizes.values())


def memory(facts):
    """The MB of the last `run`, as each job ends. At its first sample it may not have run a turn yet."""
    samples = entries(facts, "memory")
    return [round(each["mb"], 1) for each in samples if each["process"] == samples[-1]["process"]][1:]


def broken_promises(facts):
    ended_well = {subject for entry in entries(facts, "ended") for subject in entry["subjects"]}
    acts = Counter(event["kind"] for event in facts["events"] if event["agent"] == PERSON)
    refused = Counter((entry["agent"], entry["until"]) for entry in entries(facts, "limited"))
    hopeless = {number for number, job in jobs(facts).items() if is_hopeless(job)}
    others = [job for job in jobs(facts).values() if not is_hopeless(job)]
    prompts, megabytes = first_prompts(facts) or [0], memory(facts) or [0]
    kept = {
        "`run` goes on until it is stopped": facts["status"] is None,
        "every job that can succeed ends green": all(is_green(facts, job) for job in others),
        "every other job is in front of the person": hopeless <= facts["with_person"],
        "they hear of it in the stated time": all(each <= PROMISED_SECONDS for each in seconds_to_alert(facts)),
        "every commit that is said to pass does": all(seen["passes"] for seen in facts["commits"].values()),
        "no conflict marker lands": not any("=======" in seen["changes"] for seen in facts["commits"].values()),
        "the base has all finished work once, and no other": has_all_work_once(facts),
        "the person's checkout is as it was": facts["is_checkout_kept"],
        "nothing else is done in the person's name": acts.keys() <= {"assigned", "answered", "sent", "read"},
        "an agent has one turn at a time": not entries(facts, "overlap"),
        "a turn is for one job": all(len(entry["jobs"]) <= 1 for entry in entries(facts, "began")),
        "a usage limit is waited out": all(count == 1 for count in refused.values()),
        "all plain mail reaches a good turn": {entry["subject"] for entry in entries(facts, "note")} <= ended_well,
        "the last job's prompt is no larger than the first's": prompts[-1] <= PROMPT_SLACK * prompts[0],
        "the memory of `run` is flat": megabytes[-1] <= MEMORY_SLACK * megabytes[0],
    }
    return [promise for promise, is_kept in kept.items() if not is_kept]


def figures(facts):
    counts = Counter(entry["what"] for entry in facts["ledger"])
    refusals = [event["note"] for event in facts["events"] if event["kind"] == "refused"]
    faults = ("killed", "hung", "failed", "silent", "hopeless", "limited", "restart", "full disk", "push", "answer")
    return {
        "jobs": len(jobs(facts)),
        "green": sum(is_green(facts, job) for job in jobs(facts).values()),
        "seconds": round(facts["seconds"]),
        "turns": counts["began"],
        **{fault: counts[fault] for fault in faults},
        "failed checks": sum("BROKEN" in note for note in refusals),
        "conflicts": sum("CHANGES" in note for note in refusals),
        "seconds to alert": seconds_to_alert(facts),
        "dollars spent": round(counts["ended"] * DOLLARS_A_TURN, 2),
        "dollars of the jobs": round(sum(job.get("cost", 0) for job in jobs(facts).values()), 2),
        "prompt bytes": first_prompts(facts),
        "megabytes": memory(facts),
    }
