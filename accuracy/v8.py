"""The ledger against the citations of V8's maintainers."""

from accuracy.citations import Citation, History, read_history
from accuracy.inputs import Entry, Options, scan
from accuracy.tables import print_table, share

HEADER = ("Port", "Positions", "Citations linked", "Open just before their port commit", "Still open at the tip")


def was_open(history: History, entry: Entry, citation: Citation) -> bool:
    earlier = [step for step in entry["history"] if history.by_sha[step["commit"]].index < citation.port_commit.index]
    return bool(earlier) and earlier[-1]["state"] == "open"


def run(options: Options) -> None:
    clone, v8 = options.history("v8")
    history = read_history(clone, v8["commit"])
    ledger = scan(options.binary, clone, "--preset", "v8", "--rev", v8["commit"])
    rows: list[list[str | int]] = []
    for port, settings in v8["ports"].items():
        if "ledger" not in settings:
            continue
        first, last = settings["ledger"]
        origins = {commit.sha for commit in history.commits if first <= commit.position <= last}
        linked: list[bool] = []
        seen: list[bool] = []
        ported: set[str] = set()
        for citation in history.citations(settings["folder"]):
            origin = citation.origin
            if origin.sha not in origins:
                continue
            entry = ledger.get((port, origin.sha), {"ported_by": [], "history": []})
            linked.append(citation.port_commit.sha in entry["ported_by"])
            if not linked[-1]:
                options.mistake("v8", port, origin.sha[:10], "not linked", origin.title)
            if origin.sha not in ported and not history.was_reverted(citation):
                seen.append(was_open(history, entry, citation))
                if not seen[-1]:
                    options.mistake("v8", port, origin.sha[:10], "not open before its port", origin.title)
            ported.add(origin.sha)
        still_open = sum(ledger.get((port, origin), {}).get("state") == "open" for origin in origins)
        shares = [share(sum(facts), len(facts)) for facts in (linked, seen)]
        rows.append([port, f"r{first} to r{last}", *shares, still_open])
    print_table("The ledger on V8", HEADER, rows)
