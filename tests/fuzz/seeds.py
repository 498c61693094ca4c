"""Makes small sound inputs for each target of targets.cpp: seeds.py GPUIMG FOLDER."""

import gzip
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import mrcfile
import nibabel
import numpy as np
import SimpleITK
import tifffile
from PIL import Image, ImageCms

PROGRAM, FOLDER = (Path(argument).resolve() for argument in sys.argv[1:])
ROOT = Path(__file__).resolve().parents[2]
VOLUME = np.arange(60, dtype=np.uint16).reshape(3, 4, 5)
HYPERSTACK = np.arange(240, dtype=np.uint8).reshape(2, 3, 2, 4, 5)
PHOTO = Image.open(ROOT / "data/samples/view-a.jpg").convert("RGB")


def gpuimg(command):
    subprocess.run([PROGRAM, *shlex.split(command), "--backend", "cpu", "-q"], check=True)


def pack(target, files):
    """Saves a dictionary of names and contents as one input."""
    data = b"".join(
        f"==> {name} <==\n".encode() + (text.encode() if isinstance(text, str) else text)
        for name, text in files.items()
    )
    (FOLDER / target).mkdir(parents=True, exist_ok=True)
    number = len(os.listdir(FOLDER / target))
    (FOLDER / target / f"{number}-{next(iter(files))}").write_bytes(data)


def keep(target, *names):
    pack(target, {name: Path(name).read_bytes() for name in names})


def keep_converted(target, source, *names, options=""):
    gpuimg(f"convert {source} -o {names[0]} {options}")
    keep(target, *names)


def headers():
    placed = "--spacing 1,2,3um"
    for names in ("a.nrrd", "a.mha", "b.nhdr b.raw", "c.mhd c.raw", "a.vol a.vol.nhdr"):
        keep_converted("headers", "volume.npy", *names.split(), options=placed)
    for name in ("z.nrrd", "z.mha"):
        keep_converted("headers", "hyperstack.tif", name, options="--compress")
    for name in ("itk.nrrd", "itk.mha"):
        SimpleITK.WriteImage(SimpleITK.GetImageFromArray(HYPERSTACK[0], isVector=True), name)
        keep("headers", name)

    slices = {f"s{z}.raw": plane.tobytes() for z, plane in enumerate(VOLUME)}
    nrrd = "NRRD0005\ntype: ushort\ndimension: 3\nsizes: 5 4 3\nendian: little\n"
    meta = "NDims = 3\nDimSize = 5 4 3\nElementType = MET_USHORT\n"
    for files in ("s%d.raw 0 2 1", "LIST\n" + "\n".join(slices)):
        pack("headers", {"a.nhdr": f"{nrrd}encoding: raw\ndata file: {files}\n", **slices})
        pack("headers", {"a.mhd": f"{meta}ElementDataFile = {files}\n", **slices})
    numbers = " ".join(map(str, VOLUME.flat))
    pack("headers", {"a.nrrd": f"{nrrd}spacings: 1 2 nan\nencoding: ascii\n\n{numbers}"})
    skips = f"{nrrd}encoding: gzip\nbyte skip: 2\ndata file: a.gz\n"
    pack("headers", {"a.nhdr": skips, "a.gz": gzip.compress(b"12" + VOLUME.tobytes())})

    floats = VOLUME.astype("<f4").tobytes()
    info = "NUM_X = 5\nNUM_Y = 4\nNUM_Z = 3\nvoxelSize = 2.5\nBYTEORDER = LOWBYTEFIRST\n"
    vgi = "{volume1}\n[file1]\nSize = 5 4 3\nDatatype = float\nBitsPerElement = 32\n"
    pack("headers", {"a.vol": floats, "a.vol.info": info})
    pack("headers", {"a.vol": floats, "a.vgi": f"{vgi}[geometry]\nresolution = 1 1 2\nunit = mm\n"})
    mitsuba = b"VOL\3" + np.array([1, 5, 4, 3, 1, *[0] * 6], "<i4").tobytes()
    pack("headers", {"a.vol": mitsuba + floats})


def arrays():
    for names in ("a.nii", "a.nii.gz", "a.hdr a.img", "a.mrc", "a.mgh", "a.mgz"):
        keep_converted("arrays", "volume.npy", *names.split(), options="--spacing 1,2,3mm")
    keep_converted("arrays", "hyperstack.tif", "h.nii")
    keep_converted("arrays", "volume.npy", "a.npy")
    nibabel.save(nibabel.Nifti2Image(VOLUME, np.diag([-1, 2, 3, 1])), "two.nii")
    mrcfile.write("m.mrc", VOLUME.astype(np.float32), voxel_size=1.5)
    np.save("fortran.npy", np.asfortranarray(VOLUME.astype(">f8")))
    for name in ("two.nii", "m.mrc", "fortran.npy"):
        keep("arrays", name)
    pack("arrays", {"a.pnm": "P2\n# grey\n2 2\n1023\n0 1 2 1023\n"})
    pack("arrays", {"a.pnm": b"P6 2 1 255\n" + bytes(range(6))})
    pack("arrays", {"a.pbm": "P1 3 1 010"})
    pack("arrays", {"a.pbm": b"P4 9 1\n\xaa\x80"})
    pack("arrays", {"a.pfm": b"Pf\n2 1\n-1.0\n" + bytes(8)})


def tiff():
    keep("tiff", "hyperstack.tif")
    keep_converted("tiff", "hyperstack.tif", "own.ome.tif")
    keep_converted("tiff", "volume.npy", "own.tif", options="--spacing 1,2,3um --compress")
    grey = {"photometric": "minisblack"}
    for name, values, options in [
        ("a.ome.tif", HYPERSTACK, {"metadata": {"axes": "TZCYX", "PhysicalSizeX": 0.5}, **grey}),
        ("shaped.tif", HYPERSTACK, {"metadata": {"axes": "TZCYX"}, **grey}),
        ("tiles.tif", VOLUME, {"tile": (16, 16), "bigtiff": True, "byteorder": ">", **grey}),
        ("planar.tif", VOLUME, {"photometric": "rgb", "planarconfig": "separate"}),
        ("lzw.tif", VOLUME[0], {"compression": "lzw", "predictor": True, "rowsperstrip": 2}),
        ("bits.tif", VOLUME[0], {"bitspersample": 12}),
        ("palette.tif", HYPERSTACK[0, 0, 0], {"colormap": np.resize(VOLUME, (3, 256))}),
    ]:
        tifffile.imwrite(name, values, **options)
        keep("tiff", name)

    names = ["c0.ome.tif", "c1.ome.tif"]
    planes = "".join(
        f'<TiffData FirstC="{c}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{name}">urn:uuid:{c}</UUID></TiffData>'
        for c, name in enumerate(names)
    )
    for c, name in enumerate(names):
        xml = (
            f'<?xml version="1.0"?><OME UUID="urn:uuid:{c}"><Image><Pixels Type="uint16" '
            'DimensionOrder="XYZCT" SizeX="5" SizeY="4" SizeZ="1" SizeC="2" SizeT="1">'
            f"{planes}</Pixels></Image></OME>"
        )
        tifffile.imwrite(name, VOLUME[c], description=xml, metadata=None)
    keep("tiff", *names)


def jpeg():
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x010F: "Maker", 0x011A: 300.0, 0x011B: 300.0, 0x0128: 2})
    exif[0x8769] = {0x920A: 4.5, 0xA002: 24, 0xA003: 17, 0x9003: "2020:01:02 03:04:05"}
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for mode, options in [
        ("RGB", {"exif": exif, "comment": "a comment", "dpi": (72, 72)}),
        ("RGB", {"icc_profile": profile, "xmp": b"<x:xmpmeta/>", "progressive": True}),
        ("L", {"restart_marker_blocks": 1, "optimize": True}),
    ]:
        PHOTO.resize((24, 17)).convert(mode).save("a.jpg", **options)
        keep("jpeg", "a.jpg")


def stores():
    for version in (2, 3):
        gpuimg(
            f"convert hyperstack.tif --frames :1 --chunks 4,2,2 --zarr-format {version} -o a.zarr"
        )
        files = {}
        for path in sorted(Path("a.zarr").rglob("*"), key=lambda path: (len(path.parts), path)):
            first, *rest = path.parts[1:]
            if path.is_file():
                data = path.read_bytes().replace(b'separator": "/"', b'separator": "."')
                files[f"{first}+{'.'.join(rest)}" if rest else first] = data
        pack("zarr", files)
        pack("zarr", {name[2:]: data for name, data in files.items() if name.startswith("0+")})


def kernels():
    saved = [path.read_text() for path in sorted(ROOT.glob("data/kernels/*"))]
    for text in [*saved, "\ufeffa title\r\n0,5;-1\r\n3;1e-2\r\n", "[[1, 2],\n [3, 4]] # rows\n"]:
        pack("kernels", {"a.txt": text})
    for text in ("1 2 1; 2 4 2", "dog:1,1,2:1.6", "box:5,3", "sobel-x"):
        pack("kernels", {"a.argument": text})


def config():
    text = """version = 1  # a comment
input = [a.tif, "b c.tif"]
recursive
spacing: 1,1,2um
[convolve]
kernel = 1 2 1; 2 4 2
--normalize = yes
memory = 2G
shard = 0/2
[ivote3]
radius = [7,
  7, 3]
[fft-filter]
notch = ["40,-12:3", '0,9:2']
"""
    for command in ("convolve", "ivote3", "fft-filter", "sift", "biascorrect"):
        pack("config", {f"{command}.ini": text})
    pack("config", {"convolve.ini": text.encode("utf-16")})


def tables():
    gpuimg("lmax blobs.npy --radius 2 --subvoxel --max-count 3 --spacing 1,1,2um -o points.csv")
    keep("tables", "points.csv")
    pack("tables", {"points.tsv": "x\ty\tframe\tscore\n1\t2\t0\t0.5\n"})
    pack("tables", {"points.csv": "index,axis-0,axis-1,axis-2\n0,1.5,2,3\n1,4,5,6\n"})
    pack("tables", {"points.csv": '"X";"Y";"Slice"\r\n1,5;2;3\r\n'})
    pack("tables", {"points.txt": "x y z\n1 2 3\n4 5 6\n"})
    pack("tables", {"pairs.txt": 'first;second\r\na.jpg b/c,d.png\r\n"A.JPG";"a.jpg.txt"\r\n'})
    np.save("photo.npy", np.asarray(PHOTO.convert("L").resize((96, 72))))
    for name in ("features.csv", "features.txt", "a.key", "a.npz"):
        gpuimg(f"sift photo.npy --max-features 2 -o {name}")
        keep("tables", name)


def records():
    for model in ("smooth", "polynomial"):
        gpuimg(f"biascorrect blobs.npy -o {model}.npy --model {model} --save-model model.json")
        keep("records", "model.json")
    gpuimg(
        "lmax blobs.npy --radius 2 --max-count 1 -o done/output.csv --report report.json --resume"
    )
    keep("records", "report.json")
    subprocess.run([PROGRAM, "report", "report.json", "-o", "a-report.json", "-q"], check=True)
    keep("records", "a-report.json")
    journal = next(path for path in Path("done").rglob("*") if is_journal(path))
    pack("records", {"output.csv": "", ".gpuimg-resume": journal.read_bytes()})


def is_journal(path):
    return ".gpuimg-resume" in str(path) and path.is_file()


with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    np.save("volume.npy", VOLUME)
    ball = ((np.indices((32, 32, 32)) - 16) ** 2).sum(axis=0) < 14**2
    np.save("blobs.npy", np.float32(ball * np.random.default_rng(0).normal(100, 3, ball.shape)))
    described = {"axes": "TZCYX", "spacing": 2, "unit": "um", "Labels": ["a", "b"] * 6}
    described |= {"LUTs": [np.zeros((3, 256), np.uint8)] * 2, "Ranges": (0, 9, 0, 99)}
    tifffile.imwrite("hyperstack.tif", HYPERSTACK, imagej=True, metadata=described)
    for make in (headers, arrays, tiff, jpeg, stores, kernels, config, tables, records):
        make()
