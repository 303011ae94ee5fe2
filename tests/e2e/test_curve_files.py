"""`fit` reads a curve as its titles and units say, or refuses it."""

import json

import numpy as np
import pytest
import sas_judge
from harness import run

RG_A, I0 = 30, 2000
Q = np.linspace(0.005, 0.06, 23)
INTENSITY = I0 * np.exp(-((Q * RG_A) ** 2) / 3)
ERROR = 0.02 * INTENSITY
MODEL = 1.001 * INTENSITY
HELD = ("--fix", "radius_polar=38", "--fix", "radius_equatorial=39")


def table(titles, *columns, separator=" ", number="{:.9g}".format):
    return "\n".join([titles, *(separator.join(map(number, row)) for row in zip(*columns, strict=True))]) + "\n"


def fit(folder, text, *options, code=0):
    (folder / "curve").write_text(text)
    return run("fit", "--json", folder / "curve", *HELD, *options, code=code)


def cansas(q_unit, q_scale, i_unit, i_scale):
    points = "".join(
        f'<Idata><Q unit="{q_unit}">{q * q_scale}</Q><I unit="{i_unit}">{i * i_scale}</I>'
        f'<Idev unit="{i_unit}">{error * i_scale}</Idev><Qdev unit="{q_unit}">0</Qdev></Idata>\n'
        for q, i, error in zip(Q, INTENSITY, ERROR, strict=True)
    )
    return (
        '<?xml version="1.0"?>\n<SASroot version="1.0" xmlns="cansas1d/1.0" '
        'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:schemaLocation="cansas1d/1.0 cansas1d.xsd">\n'
        f"<SASentry><Title>t</Title><Run>1</Run><SASdata>\n{points}</SASdata><SASsample><ID>s</ID></SASsample>"
        "<SASinstrument><name>i</name><SASsource><radiation>x-ray</radiation></SASsource><SAScollimation/>"
        "<SASdetector><name>d</name></SASdetector></SASinstrument><SASnote/></SASentry></SASroot>\n"
    )


def pdh(unit="n_m^-1", scale=10, announced=None):
    heading = f"water\nSAXS BOX\n{announced or len(Q)} 0 0 0 0 0 0 0\n0.0 261.2 0.0 1.0 0.1542\n25.0 1.5 0.0 0.0 0.0"
    column = f'<column key="X"><value key="unit">{unit}</value></column>'
    tail = f'<?xml version="1.0" encoding="utf-8"?>\n<fileinfo version="3.00">\n{column}\n</fileinfo>' if unit else ""
    return table(heading, scale * Q, INTENSITY, ERROR) + tail


def german(value):
    return f"{value:,.0f}".replace(",", ".") if value > 1000 else f"{value:.9g}".replace(".", ",")


READ = (
    {
        "a model before the data": table("q I_fit I_exp sigma", Q, 2 * MODEL, INTENSITY, ERROR),
        "a model before the errors": table("q I fit error", Q, INTENSITY, MODEL, ERROR),
        "variances": table("q I variance", Q, INTENSITY, ERROR**2),
        "SasView's titles": table("<X> <Y> <dY> <dX>", Q, INTENSITY, ERROR, Q / 10),
        "a sample's name in the titles": table("q I_lyso err_lyso", Q, INTENSITY, ERROR),
        "a description": table("Sample: x\nExposure time 1 s\nSilver behenate calibration", Q, INTENSITY, ERROR),
        "a sentence": table("Lysozyme in water", Q, INTENSITY, ERROR),
        "titles of several words": table(
            "Scattering vector (1/nm) Intensity (a.u.) Standard deviation", 10 * Q, INTENSITY, ERROR
        ),
        "numbered rows": table('"q" "I" "err"', 1 + np.arange(len(Q)), Q, INTENSITY, ERROR),
        "units in a row": table("q\tI\terror\n/nm\ta.u.\ta.u.", 10 * Q, INTENSITY, ERROR, separator="\t"),
        "a remark with the unit": table("# q in 1/um", 1e4 * Q, INTENSITY, ERROR),
        "quoted thousands": table(
            "q,I,err", Q, INTENSITY, ERROR, separator=",", number=lambda x: f'"{x:,.0f}"' if x > 1000 else f"{x:.9g}"
        ),
        "thousands with decimals": table("q\tI\terr", Q, INTENSITY, ERROR, separator="\t", number="{:,.6f}".format),
        "German thousands": table("q;I;err", Q, INTENSITY, ERROR, separator=";", number=german),
        "canSAS": cansas("1/A", 1, "1/cm", 1),
        "canSAS in other units": cansas("1/nm", 10, "1/m", 100),
        "PDH": pdh(),
        "PDH without XML": pdh(unit=""),
        "PDH in 1/A": pdh("A^-1", 1),
    }
    | {
        title: table(f"{title}  I  err", scale * Q, INTENSITY, ERROR)
        for title, scale in {"q (/nm)": 10, "q per nm": 10, "Q [1/m]": 1e10, "q/µm⁻¹": 1e4, "s, nm-1": 10}.items()
    }
    | {
        title: table(title, Q, INTENSITY, ERROR)
        for title in (
            "Bovine Serum Albumin",
            "# Glassy Carbon Standard",
            "# lysozyme batch two",
            "|q| I sigma",
            "mod_Q I dI",
            "q S(q) error",
            "q I uncert",
            "q;I[cm^2/g];Poisson error",
            "# s = 4 pi sin(theta)/lambda\n# s I err",
            "# Format: q I sigma",
        )
    }
)
REFUSED = {
    "Fit2D's angles": (
        table("a.tif: 2-theta Scan\n2-Theta Angle (Degrees)\nIntensity\n23", 14 * Q, INTENSITY),
        "angle",
    ),
    "a lone title of angles": (table("2-Theta Angle (Degrees)", 14 * Q, INTENSITY), "angle"),
    "angles in several words": (table("2-Theta Angle (Degrees) Intensity", 14 * Q, INTENSITY), "angle"),
    "an axis that a remark defines": (table("# X-axis: 2Theta (deg)", 14 * Q, INTENSITY, ERROR), "angle"),
    "a unit that a remark defines": (table("# unit = 2th_deg", 14 * Q, INTENSITY, ERROR), "angle"),
    "titles after a colon": (table("# data: 2theta I sigma", 14 * Q, INTENSITY, ERROR), "angle"),
    "x as an angle": (table("# x: 2theta (degrees)\n# x y e", 14 * Q, INTENSITY, ERROR), "angle"),
    "s without 2 pi": (table("# s = 2sin(theta)/lambda\n# s I err", Q, INTENSITY, ERROR), "another axis"),
    "a radius": (table("# r_mm I sigma", Q, INTENSITY, ERROR), "r_mm"),
    "q squared": (table("q^2 I", Q**2, INTENSITY), "q^2"),
    "a logarithm": (table("q log(I) err", Q, np.log(INTENSITY), ERROR), "log(I)"),
    "errors in percent": (table("q,I,error (%)", Q, INTENSITY, Q * 0 + 2, separator=","), "error (%)"),
    "an unknown title": (table("q I width", Q, INTENSITY, ERROR), '"width" is not understood'),
    "only unknown titles": (table("Winkel;Zaehlrate", Q, INTENSITY, separator=";"), "Winkel"),
    "an unknown unit": (table("q (10^-3/A) I", Q, INTENSITY), "unit of q"),
    "q in degrees": (table("q,I\ndeg,counts", Q, INTENSITY, separator=","), "an angle"),
    "two curves": (table("q I1 I2", Q, INTENSITY, MODEL), "second curve"),
    "a stray comma": ('0.01,1.6,0.1\n0.02,"1,483",0.1\n0.03,1.3,0.1\n', "line 2"),
    "XML that is cut off": (cansas("1/A", 1, "1/cm", 1)[:900], "not valid XML"),
    "XML in degrees": (cansas("deg", 1, "1/cm", 1), 'the unit "deg"'),
    "PDH that is cut off": (pdh(unit="", announced=30), "announces 30 points"),
}


@pytest.mark.parametrize("name", READ)
def test_a_curve_gives_its_radius_its_intensity_and_its_errors(tmp_path, name):
    guinier = json.loads(fit(tmp_path, READ[name]).stdout)["guinier"]
    assert (guinier["rg_A"], guinier["i0"]) == pytest.approx((RG_A, I0), rel=1e-3)
    squares = Q[: guinier["points"]] ** 2
    assert guinier["rg_uncertainty_A"] == pytest.approx(
        1.5 / RG_A * 0.02 / np.linalg.norm(squares - squares.mean()), rel=0.01
    )


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_not_understood_is_refused_by_name(tmp_path, name):
    text, cause = REFUSED[name]
    assert cause in fit(tmp_path, text, code=1).stderr.replace(str(tmp_path), "")


def test_a_model_is_not_taken_for_the_errors(tmp_path):
    titled = json.loads(fit(tmp_path, table("q I fit", Q, INTENSITY, MODEL)).stdout)
    assert titled["chi2"] == json.loads(fit(tmp_path, table("", Q, INTENSITY)).stdout)["chi2"]
    assert any("no errors" in warning for warning in titled["warnings"])


def test_columns_can_be_named_in_place_of_the_titles(tmp_path):
    text = table("Fehler;Nummer;Zaehlrate;Impuls", ERROR, Q * 0, INTENSITY, Q, separator=";")
    guinier = json.loads(fit(tmp_path, text, "--columns", "error,-,I,q").stdout)["guinier"]
    assert (guinier["rg_A"], guinier["i0"]) == pytest.approx((RG_A, I0))


@pytest.mark.parametrize(("name", "file"), [("canSAS in other units", "a.xml"), ("PDH", "a.pdh")])
def test_xml_and_pdh_give_the_points_that_sasdata_loads(tmp_path, name, file):
    (tmp_path / file).write_text(READ[name])
    (loaded,) = sas_judge.ask(tmp_path, "load", str(tmp_path / file))
    ours = json.loads(fit(tmp_path, READ[name]).stdout)
    theirs = json.loads(fit(tmp_path, table("", loaded["x"], loaded["y"], loaded["dy"])).stdout)
    assert (ours["points"], ours["chi2"]) == pytest.approx((theirs["points"], theirs["chi2"]), rel=1e-5)
