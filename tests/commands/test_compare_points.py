"""`compare` on point tables: the matching, and tables as other programs save them."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import maximum_bipartite_matching

TABLE = "x,y,z,score\n1.5,20,3,0.25\n40,5,0,7\n"


def save(name, rows, header="x,y,z"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(name, rows, "%.17g", ",", header=header, comments="")


def matched(done):
    return int(re.findall(r"matched (\d+)", done.stdout)[0])


@pytest.mark.parametrize(
    "distance", [(2, 2, 2), (4.5, 1.5, 3), (6, 6, 0), (0, 0, 9), (0, 0, 0), (99, 99, 99)]
)
@pytest.mark.parametrize("counts", [(700, 650), (300, 900)])
def test_the_matching_is_as_large_as_scipys(gpuimg, distance, counts):
    random = np.random.default_rng(5)
    a, b = (random.integers([-9, -9, -4, 0], [9, 9, 4, 2], (count, 4)) for count in counts)
    save("a.csv", a, "x,y,z,frame")
    save("b.csv", b, "x,y,z,frame")
    gaps = (a[:, None] - b[None]) / np.maximum([*distance, 0], 1e-6)
    close = csr_matrix((gaps**2).sum(axis=2) <= 1 + 1e-12)
    expected = (maximum_bipartite_matching(close) >= 0).sum()
    done = gpuimg("compare a.csv b.csv --distance {},{},{}".format(*distance), status=1)
    assert matched(done) == expected


@pytest.mark.parametrize("first", [-100_000, -99_999])
def test_a_long_chain_is_paired_anew(gpuimg, first):
    """A hairpin of alternating points. With one of the two starts, a greedy first pair at the bend
    strands both ends, and every pair has to move."""
    steps = np.arange(first, first + 200_000)
    chain = np.column_stack([np.abs(steps), 1 + np.sign(steps)])
    save("a.csv", chain[steps % 2 == 0], "x,y")
    save("b.csv", chain[steps % 2 == 1], "x,y")
    assert matched(gpuimg("compare a.csv b.csv --distance 1.5")) == 100_000


def test_a_is_found_and_b_the_reference(gpuimg):
    save("a.csv", [(0, 0, 0), (10, 0, 0)])
    save("b.csv", [(3, 4, 0), (50, 0, 0), (60, 0, 0), (70, 0, 0)])
    done = gpuimg("compare a.csv b.csv --distance 5", status=1)
    assert "precision 0.5000, recall 0.2500, F1 0.3333" in done.stdout
    assert matched(gpuimg("compare a.csv b.csv --distance 4.999", status=1)) == 0


def test_empty_tables(gpuimg):
    Path("none.csv").write_text("x,y,z,score\n")
    Path("some.csv").write_text(TABLE)
    assert "F1 1.0000" in gpuimg("compare none.csv none.csv").stdout
    assert "F1 0.0000" in gpuimg("compare none.csv some.csv --distance 1", status=1).stdout


@pytest.mark.parametrize(
    ("row", "options", "status"),
    [
        ("1,2,3,100", "", 0),
        ("1,2,3,101", "", 1),
        ("1,2,3,101", "--atol 1", 0),
        ("1,2,3,50", "--rtol 0.5", 0),
        ("1,2,3,49", "--rtol 0.5", 1),
        ("1,2,3,nan", "--atol 1e30", 1),
        ("1,2,3,7", "--distance 0", 0),
        ("1,2,3.001,100", "--atol 1", 1),
        ("1,2,3.1,100", "--distance 0.1", 0),
    ],
)
def test_scores_count_only_without_a_distance(gpuimg, row, options, status):
    Path("a.csv").write_text(f"x,y,z,score\n{row}\n9,9,9,inf\n")
    Path("b.csv").write_text("x,y,z,score\n9,9,9,inf\n1,2,3,100\n")
    gpuimg(f"compare a.csv b.csv {options}", status=status)


@pytest.mark.parametrize(
    "content",
    [
        b'"Score","Z","Y","X"\r\n"0.25","3","20","1.5"\r\n\r\n"7","0","5","40"',
        b"\xef\xbb\xbfx;y;z;score;\r1,5;20;3;0,25;\r;;;;\r40;5;0;7;\r",
        TABLE.replace(",", "\t").encode("utf-16"),
        b"Cells by x and y\n\n# second try\n" + TABLE.encode(),
        b"# x y z score\n1.5e0  20 3 2.5e-1\n 40  5 0 7\n",
        b'note,x (px),y (px),z (px),score\n"a, ""b""\nc",1.5,20,3,0.25\n5" \xb5m,40,5,0,7\n',
        b"index,axis-0,axis-1,axis-2,score\n0,3,20,1.5,0.25\n1,0,5,40,7\n",
        b"index,axis-0,axis-1,axis-2,axis-3,score\n0,0,3,20,1.5,0.25\n1,0,0,5,40,7\n",
        b" ,X,Y,Slice,Frame,Score\n1,1.5,20,4,1,0.25\n2,40,5,1,1,7\n",
        b"x,y,z,score,x_um,y_um,z_um\n1.5,20,3,0.25,3,40,6\n40,5,0,7,80,10,0\n",
    ],
)
def test_tables_as_other_programs_save_them(gpuimg, content):
    Path("a.txt").write_bytes(content)
    Path("b.csv").write_text(TABLE)
    done = gpuimg("compare a.txt b.csv")
    assert matched(done) == 2
    assert "scores are identical" in done.stdout


def test_naparis_third_axis_is_time_beside_a_flat_table_with_frames(gpuimg):
    save("a.csv", [(0, 4, 2, 1)], "index,axis-0,axis-1,axis-2")
    save("b.csv", [(1, 2, 4)], "x,y,frame")
    gpuimg("compare a.csv b.csv")
    gpuimg("compare b.csv a.csv")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,2,3\n", "no header"),
        ("x,y\n1,5,2,5\n", "line 2: 4 values"),
        ("x;y\n1;2\n1,234;5\n", "line 3: the comma"),
        ("x;y\n1,5;1.234\n", "one decimal mark"),
        ("x,y,z\n1,2,3\n1,2\n", 'line 3: z is ""'),
        ("x,y\n#N/A,2\n", 'line 2: x is "#N/A"'),
        ("x,y\nnan,2\n", 'line 2: x is "nan"'),
        ("x,y\n1,2\nx,y\n3,4\n", 'line 3: x is "x"'),
        ('x,y,note\n1,2,"a\n3,4,b\n', "line 2: a quote"),
        ("x,y,X\n1,2,3\n", "line 1: several columns"),
        ("x,y,z_um\n1,2,3\n", "may be z"),
        ("X,Y,Slice\n1,2,0\n", "counted from 1"),
        ("x,y,frame\n1,2,0.5\n", "whole number"),
    ],
)
def test_doubtful_tables_are_refused(gpuimg, content, message):
    Path("a.csv").write_text(content)
    error = gpuimg("compare a.csv a.csv", status=1).stderr
    assert message in error
    assert re.fullmatch(r".*a\.csv: [^;]+; [^;]+\n", error)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.csv a.csv --distance=-1", "a length from 0"),
        ("a.csv a.csv --distance 5um", "in voxels"),
        ("a.csv a.csv --diff d.png", "--diff is for images"),
        ("a.csv a.npy", "two of a kind"),
        ("a.npy a.npy --distance 1", "--distance is for point tables"),
    ],
)
def test_wrong_command_lines(gpuimg, arguments, message):
    assert message in gpuimg(f"compare {arguments}", status=2).stderr


def test_folders_pair_tables_and_pass_over_reports(gpuimg):
    np.save("in.npy", np.ones((2, 2)))
    for folder, shift in (("a", 0), ("b", 2)):
        save(f"{folder}/near.csv", [(shift, 0, 0)])
        save(f"{folder}/deep/far.CSV", [(2 * shift, 0, 0)])
        Path(folder, "deep/loop").symlink_to("..")
    save("a/lost.csv", [(0, 0, 0)])
    save("a/.hidden.csv", [(0, 0, 0)])
    gpuimg("convert in.npy -o out.npy --report a/times.csv")
    done = gpuimg("compare a b/ --distance 3 --junit j.xml --diff diffs/", status=1)
    cases = ElementTree.parse("j.xml").iter("testcase")
    assert {case.get("name"): case[0].tag for case in cases} == {
        "near.csv": "system-out",
        "deep/far.CSV": "failure",
        "lost.csv": "failure",
    }
    assert "a: 2 hidden or unknown files" in done.stderr
