"""`gpuimg report`: merging, the summary, the page, and files that are no reports."""

import json
import os
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

STAGES = ["read", "upload", "compute", "download", "write"]


def ok(name, **ms):
    times = dict.fromkeys(STAGES, 0) | (ms or {"read": 600, "compute": 300, "write": 100})
    return {"input": name, "outputs": [], "status": "ok", "error": None, "ms": times}


def failed(name):
    return {"input": name, "status": "failed", "error": f"{name}: it is truncated; copy it again"}


def skipped(name, reason):
    return {"input": name, "status": "skipped", "reason": reason}


def save(path, items, time=1000, command="convolve in -o out/", **keys):
    head = {"schema": 1, "command": command.split(), "backend": "cpu", "wall_s": 2.0}
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(json.dumps({"items": items} | head | keys))
    os.utime(path, (time, time))


def load(path):
    return json.loads(Path(path).read_text())


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.texts.append(data)


def test_a_real_report_keeps_its_keys_and_items(gpuimg):
    np.save("a.npy", np.ones((4, 4), np.float32))
    gpuimg("convolve a.npy --kernel box:3 -o out/ --report r.json")
    assert "1 input in 1 report: 1 ok" in gpuimg("report r.json -o all.json").stdout
    original, merged = load("r.json"), load("all.json")
    assert merged["items"] == [item | {"report": 0} for item in original.pop("items")]
    assert {key: merged[key] for key in original} == original


def test_totals_speed_and_shares(gpuimg):
    save("r/0.json", [ok("a"), ok("b")])
    save("r/1.JSON", [ok("c"), skipped("d", "up to date")])
    Path("r/log.txt").write_text("no report")
    text = " ".join(gpuimg("report r ./r/0.json").stdout.split())
    assert "4 inputs in 2 reports: 3 ok, 0 failed, 1 up to date, 0 left undone" in text
    assert "0.75 files/s in 4.00 s" in text
    assert "read 1.800 s 60.0%" in text


@pytest.mark.parametrize(
    ("ms", "keys", "limit"),
    [
        ({"read": 900, "write": 500}, {}, "read"),
        ({"compute": 1900}, {}, "compute: use a GPU"),
        ({"compute": 400}, {"start_s": 1.5}, "start-up"),
        ({"compute": 10}, {}, "time outside"),
        ({"read": 5000, "compute": 1900}, {"backend": "cuda", "workers": 8}, "compute: spread"),
        ({"write": 9000, "compute": 200}, {"backend": "cuda", "workers": 8}, "write"),
    ],
)
def test_the_limit_is_named(gpuimg, ms, keys, limit):
    save("r.json", [ok("a", **ms)], **keys)
    assert f"Limited by {limit}" in gpuimg("report r.json").stdout


def test_a_result_of_other_parameters_does_not_hide_what_was_left_undone(gpuimg):
    save("r/0.json", [ok("a")], parameters={"kernel": "box:3"})
    save("r/1.json", [skipped("a", "interrupted")], time=2000, parameters={"kernel": "box:5"})
    assert "0 ok, 0 failed, 0 up to date, 1 left undone" in gpuimg("report r", status=1).stdout


def test_failed_and_undone_inputs_are_listed(gpuimg):
    save("r.json", [failed("a"), skipped("b", "fail-fast")], stopped="fail-fast")
    text = gpuimg("report r.json", status=1).stdout
    assert "Failed:\n  a: it is truncated; copy it again\n" in text
    assert "Left undone:\n  b: fail-fast\n" in text


CURRENT, UNDONE = skipped("a", "up to date"), skipped("a", "interrupted")


@pytest.mark.parametrize(
    ("earlier", "later", "winner", "status"),
    [
        (failed("a"), ok("a"), 1, 0),
        (ok("a"), failed("a"), 1, 1),
        (ok("a"), ok("./a", read=5), 1, 0),
        (ok("a"), CURRENT, 0, 0),
        (failed("a"), CURRENT, 1, 0),
        (UNDONE, CURRENT, 1, 0),
        (ok("a"), UNDONE, 0, 0),
        (failed("a"), UNDONE, 0, 1),
        (CURRENT, UNDONE, 0, 0),
    ],
)
def test_an_input_counts_once(gpuimg, earlier, later, winner, status):
    save("old.json", [earlier], time=1000)
    save("new.json", [later], time=2000)
    gpuimg("report new.json old.json -o all.json", status=status)
    assert load("all.json")["items"] == [[earlier, later][winner] | {"report": winner}]


def test_argument_order_breaks_a_tie(gpuimg):
    save("good.json", [ok("a")])
    save("bad.json", [failed("a")])
    gpuimg("report bad.json good.json")
    gpuimg("report good.json bad.json", status=1)


@pytest.mark.parametrize(
    ("command", "inputs"),
    [
        ("convolve in --output ./out", 1),
        ("convolve --output=out/ in", 1),
        ("convolve in -oout", 1),
        ("convolve in -ro out", 1),
        ("convolve in -o other/", 2),
        ("lmax in -o out/", 2),
    ],
)
def test_a_job_is_its_subcommand_and_output(gpuimg, command, inputs):
    save("a.json", [ok("a")])
    save("b.json", [ok("a")], command=command)
    assert gpuimg("report a.json b.json").stdout.startswith(f"{inputs} input")


def test_missing_shards_are_named_also_after_merging(gpuimg):
    for shard in (0, 2):
        save(f"r/{shard}.json", [ok(f"in{shard}")], shard=[shard, 6])
    save("r/other.json", [ok("in0")], shard=[0, 1], command="lmax in -o points/")
    text = gpuimg("report r -o all.json", status=1).stdout
    assert "No report for shards 1, 3-5 of 6 (convolve -o out)" in text
    assert gpuimg("report all.json", status=1).stdout == text
    for shard in (1, 3, 4, 5):
        save(f"late/{shard}.json", [], shard=[shard, 6])
    gpuimg("report all.json late")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("input,output,status,error\n", "CSV report"),
        ("[1, 2]", "not a gpuimg report"),
        ('{"degree": 3, "items": [1]}', "not a gpuimg report"),
        ('{"schema": 1}', "not a gpuimg report"),
        ('{"items": [{"path": "a"}], "schema": 2}', "schema 2"),
        ('{"schema": 1, "items": [{"input": "a", "sta', "cut short"),
        ('{"schema": 1, "items": [{"input": "a", "status": "fine"}]}', 'item 0: "status"'),
        ('{"schema": 1, "items": [7]}', 'item 0: "input"'),
        ('{"schema": 1, "items": [[]]}', 'item 0: "input"'),
        ('{"schema": 1, "items": [], "wall_s": "2"}', '"wall_s"'),
        ('{"schema": 1, "items": [], "wall_s": 1e999}', "too large"),
        ('{"schema": 1, "items": [], "shard": [2, 2]}', '"shard"'),
        pytest.param('{"x": ' + "[" * 100_000, "not a gpuimg report", id="deep"),
    ],
)
def test_a_bad_report_costs_one_line(gpuimg, text, cause):
    save("good.json", [ok("a")], later_key={"a": [{"b": 1}]})
    Path("bad.json").write_text(text)
    done = gpuimg("report bad.json good.json", status=1)
    [line] = done.stderr.splitlines()
    assert line.startswith("gpuimg: bad.json: ")
    assert cause in line
    assert "1 ok" in done.stdout


def test_nothing_is_written_without_a_report(gpuimg):
    Path("empty").mkdir()
    errors = gpuimg("report empty absent.json -o page.html", status=1).stderr
    assert "empty: it holds no .json" in errors
    assert "absent.json: no such file" in errors
    assert not Path("page.html").exists()


def test_wrong_outputs_are_refused(gpuimg):
    save("r/a.json", [ok("a")])
    assert "would replace an input" in gpuimg("report r -o ./r/a.json", status=2).stderr
    assert ".html or .json" in gpuimg("report r -o a.pdf", status=2).stderr


def test_odd_names_stay_text(gpuimg):
    name, shown = "=\"a'<b>&amp;\n\x1b.tif", "=\"a'<b>&amp;\\n\\x1b.tif"
    save("r/<i>.json", [failed(name), ok("slow" + name)], command="convolve -o <u>", shard=[0, 2])
    save("r/b.json", [ok("b")])
    assert f"  {shown}: it is" in gpuimg("report r -o page.html", status=1).stdout
    page = Page("page.html")
    assert {shown, "slow" + shown, "r/<i>.json"} <= set(page.texts)
    assert {"svg", "rect", "table"} <= page.tags
    assert not page.tags & {"b", "i", "u", "script", "link", "img"}
    assert not page.attributes & {"src", "href"}


def test_a_long_report_gives_a_short_page(gpuimg):
    save("r.json", [ok(f"scans/{i}.tif") for i in range(100_000)])
    assert "100000 ok" in gpuimg("report r.json -o page.html").stdout
    assert Path("page.html").stat().st_size < 20_000
