import numpy as np
import OpenImageIO
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms

from splatween.contract.colour import to_linear
from splatween.contract.errors import InputError
from splatween.pipelines.media.pictures import read_picture
from tests.stage_set import psnr, stage_view

PIXELS = (stage_view()[0] * 255).round().astype(np.uint8)
IMAGE = Image.fromarray(PIXELS)


@pytest.mark.parametrize("suffix", ["PNG", "jpg", "webp", "avif", "heic", "tif", "bmp", "tga"])
def test_every_format_gives_the_same_picture(tmp_path, suffix):
    (tmp_path / "森 ä").mkdir()
    IMAGE.save(path := tmp_path / "森 ä" / f"my ref.{suffix}", quality=95)
    picture = read_picture(path)
    assert picture.alpha is None
    assert psnr(picture.colours, PIXELS / 255) > 30


@pytest.mark.parametrize("mode", ["P", "CMYK", "RGBA"])
def test_every_mode_gives_the_same_picture(tmp_path, mode):
    IMAGE.convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / "a.tif")
    picture = read_picture(tmp_path / "a.tif")
    assert picture.alpha is None
    assert psnr(picture.colours, PIXELS / 255) > 40


@pytest.mark.parametrize(("orientation", "turn"), [(3, "ROTATE_180"), (6, "ROTATE_90"), (5, "TRANSPOSE")])
def test_a_phone_photo_is_set_upright_and_tells_its_lens(tmp_path, orientation, turn):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 36
    IMAGE.transpose(Image.Transpose[turn]).save(tmp_path / "a.jpg", exif=exif, quality=98)
    picture = read_picture(tmp_path / "a.jpg")
    assert psnr(picture.colours, PIXELS / 255) > 30
    assert picture.focal == pytest.approx(1, abs=0.001)


def test_sixteen_bit_grey_is_not_clipped(tmp_path):
    Image.fromarray(PIXELS[..., 1].astype(np.uint16) * 257).save(tmp_path / "a.png")
    np.testing.assert_allclose(read_picture(tmp_path / "a.png").colours[..., 0], PIXELS[..., 1] / 255, atol=1e-6)


def test_an_exr_is_shown_in_display_colours(tmp_path):
    OpenImageIO.ImageBuf(to_linear(PIXELS / 255).astype(np.float32)).write(str(tmp_path / "a.exr"))
    assert psnr(read_picture(tmp_path / "a.exr").colours, PIXELS / 255) > 50


def test_a_colour_profile_is_applied(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"TEMP").replace(b"bXYZ", b"rXYZ").replace(b"TEMP", b"bXYZ")
    Image.fromarray(PIXELS[..., ::-1]).save(tmp_path / "a.png", icc_profile=swapped)
    assert psnr(read_picture(tmp_path / "a.png").colours, PIXELS / 255) > 45


@pytest.mark.parametrize("size", [4096, 96])
def test_colour_under_zero_alpha_has_no_effect(tmp_path, size):
    pictures = []
    for hidden in (0, 255):
        pixels = np.dstack([PIXELS, np.full(PIXELS.shape[:2], 255, np.uint8)])
        pixels[:, :61] = hidden, 255 - hidden, hidden, 0
        Image.fromarray(pixels).save(tmp_path / "a.png")
        pictures.append(read_picture(tmp_path / "a.png", size))
    np.testing.assert_array_equal(pictures[0].colours, pictures[1].colours)
    assert (pictures[0].alpha[0, 0], pictures[0].alpha[0, -1]) == (0, 1)


@pytest.mark.parametrize(
    ("image", "words"),
    [
        (Image.new("RGB", (8, 64)), "too small"),
        (Image.new("RGBA", (64, 64)), "fully transparent"),
        (Image.new("1", (15_000, 15_000)), "past the limit"),
    ],
)
def test_an_unusable_picture_names_its_fault(tmp_path, image, words):
    image.save(tmp_path / "a.png")
    with pytest.raises(InputError, match=words):
        read_picture(tmp_path / "a.png")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(suffix=st.sampled_from(["png", "jpg", "webp", "avif", "heic", "exr"]), kept=st.floats(0, 0.8))
def test_a_file_cut_short_is_called_damaged(tmp_path, suffix, kept):
    whole, cut = tmp_path / f"whole.{suffix}", tmp_path / f"cut.{suffix}"
    if not whole.exists():
        OpenImageIO.ImageBuf(PIXELS).write(str(whole)) if suffix == "exr" else IMAGE.save(whole)
    cut.write_bytes(whole.read_bytes()[: int(kept * whole.stat().st_size)])
    with pytest.raises(InputError, match="damaged"):
        read_picture(cut)


@pytest.mark.parametrize(("stated", "focal"), [(6000, pytest.approx(50 / 36, rel=1e-3)), (0, None)])
def test_a_camera_with_no_equivalent_focal_length_is_read_by_its_sensor(tmp_path, stated, focal):
    """The picture was shrunk since. Without its first width the tags would mean an absurd lens."""
    exif = Image.Exif()
    tags = {"FocalLength": 50.0, "FocalPlaneXResolution": 6000 / 36 * 25.4, "ExifImageWidth": stated}
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[name]: value for name, value in tags.items()})
    Image.new("RGB", (90, 60)).save(tmp_path / "a.jpg", exif=exif)
    assert read_picture(tmp_path / "a.jpg").focal == focal


@pytest.mark.parametrize("suffix", ["exr", "tga"])
def test_an_alpha_that_was_never_used_hides_nothing(tmp_path, suffix):
    pixels = np.zeros((40, 40, 4), np.uint8)
    pixels[..., 0] = 255
    if suffix == "tga":
        Image.fromarray(pixels).save(tmp_path / "a.tga")
    else:
        OpenImageIO.ImageBuf(pixels / np.float32(255)).write(str(tmp_path / "a.exr"))
    picture = read_picture(tmp_path / f"a.{suffix}")
    assert picture.alpha is None and picture.colours[0, 0].tolist() == [1, 0, 0]
