"""Time series: how they are read and cut into windows, that no future leaks, and predicting."""

import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from playground import project
from playground.data import BUILT_IN, opening
from playground.data.readers.times import Spacing
from playground.errors import UserError
from playground.model.planning.planner import make_plan
from playground.model.presets.starter import adapt_to_data, make_starter
from playground.training.diagnostics.leakage import TrainedSamples
from playground.training.trainer import Trainer

pytestmark = pytest.mark.usefixtures("app")


def series(count=100, freq="MS", start="2000-01-01", **others):
    """A series whose value is 1000 plus ten times its step."""
    dates = pd.date_range(start, periods=count, freq=freq)
    return pd.DataFrame({"date": dates, **others, "sales": 1000.0 + 10 * np.arange(count)})


def read(frame, like=None, date_format=None, **settings):
    frame.to_csv("a.csv", index=False, date_format=date_format)
    preview = opening.open_data(opening.OpenDataRequest(Path("a.csv"), like=like))
    return replace(preview.source, **settings).fit()


def steps_of(source, scaled):
    """The steps of `series` that scaled values come from."""
    scale = source.describe().target_scales[0]
    return np.rint((scaled * scale.std + scale.mean - 1000) / 10).astype(int)


def continued(source, frame):
    frame.to_csv("new.csv", index=False)
    return source.reader().read(Path("new.csv"))


@pytest.mark.parametrize(
    ("freq", "name", "season"),
    [
        ("MS", "month", 12), ("ME", "month", 12), ("QS", "quarter", 4), ("W", "week", 52),
        ("D", "day", 7), ("B", "day", 5), ("h", "hour", 24), ("30min", "step", 48),
        ("min", "minute", 60), ("YS", "year", None), ("28D", "step", 13), ("3D", "step", None),
    ],
)  # fmt: skip
def test_the_spacing_of_the_dates_gives_the_season_and_the_next_dates(freq, name, season):
    whole = series(203, freq, "1900-01-01")
    source = read(whole[:200], horizon=3)
    forecast = source.describe().forecast
    assert (forecast.spacing.name, forecast.season) == (name, season)
    assert forecast.window > (season or 0)
    assert not any("missing" in note for note in source.remarks())
    assert list(pd.to_datetime(continued(source, whole[:200]).columns["date"])) == list(
        whole.date[200:]
    )


def test_month_ends_go_on_after_february():
    frame = series(62, "ME")
    dates = continued(read(frame, horizon=2), frame).columns["date"]
    assert (str(frame.date.max().date()), dates) == ("2005-02-28", ["2005-03-31", "2005-04-30"])


@pytest.mark.parametrize("form", ["%Y-%m", "%m/%d/%Y", "%d/%m/%Y", "%b %Y", "%Y%m", "%Y%m%d"])
def test_months_are_months_however_they_are_written(form):
    source = read(series(), date_format=form)
    assert source.forecast == read(series()).forecast
    series().to_csv("new.csv", index=False, date_format=form)
    assert source.reader().read(Path("new.csv")).columns == {"date": ["2008-05-01"]}


def test_a_year_and_a_month_in_columns_of_their_own_are_one_date():
    frame = series()
    parts = {"year": frame.date.dt.year, "month": frame.date.dt.month_name(), "sales": frame.sales}
    source = read(pd.DataFrame(parts).sample(frac=1, random_state=0))
    assert np.array_equal(source.load().x_train, read(frame).load().x_train)
    assert continued(source, pd.DataFrame(parts)).columns == {"date": ["2008-05-01"]}


def test_years_and_rows_without_dates_go_on_counting():
    years = series(40).assign(date=range(1950, 1990)).rename(columns={"date": "year"})
    assert continued(read(years, horizon=2), years).columns == {"year": ["1990", "1991"]}
    bare = years[["sales"]]
    with pytest.raises(UserError, match="--task forecast"):
        read(bare)
    source = read(bare, task="forecast")
    assert "no dates" in " ".join(source.remarks())
    assert continued(source, bare).columns == {"step": ["41"]}


@pytest.mark.parametrize("horizon", [1, 5])
def test_inputs_come_before_targets_and_targets_stay_in_their_period(horizon):
    source = read(series(), window=6, horizon=horizon)
    data = source.load()
    # Of 100 values, the last 20 are tested, and 15% of the others validate.
    for subset, first, last in (("train", 6, 67), ("validation", 68, 79), ("test", 80, 99)):
        arrays = data.subset(subset)
        x, y = steps_of(source, arrays["x"][..., 0]), steps_of(source, arrays["y"])
        starts = np.arange(first, last - horizon + 2)[:, None]
        assert np.array_equal(np.hstack([x, y]), starts + np.arange(-6, horizon))


@pytest.mark.parametrize("horizon", [1, 4])
def test_nothing_of_training_depends_on_later_rows(horizon):
    rng = np.random.default_rng(0)
    frame = series(price=rng.normal(size=100), weather=rng.choice(["sun", "rain"], 100))
    frame.loc[[20, 66], "price"] = np.nan
    other = frame.copy()
    other.loc[68:, ["sales", "price"]] = rng.normal(0, 1e4, (32, 2))
    other.loc[68:, "weather"] = "snow"
    other.loc[68:, "date"] = pd.date_range("2030-01-01", periods=32, freq="D")
    other.loc[68, "date"] = frame.date[68]
    sources = [read(x, task="forecast", horizon=horizon) for x in (frame, other)]
    assert sources[0].describe().forecast == sources[1].describe().forecast
    assert sources[0].reader() == sources[1].reader()
    trainers = [Trainer(make_starter(source)) for source in sources]
    for trainer in trainers:
        for _ in range(3):
            trainer.step()
    ours, theirs = (trainer.data.dataset for trainer in trainers)
    assert np.array_equal(ours.x_train, theirs.x_train)
    assert np.array_equal(ours.y_train, theirs.y_train)
    assert not np.array_equal(ours.y_validation, theirs.y_validation)
    np.testing.assert_equal(*(trainer.runtime.weights() for trainer in trainers))


@pytest.mark.parametrize("order", [np.s_[::-1], np.random.default_rng(0).permutation(100)])
def test_the_order_of_the_rows_does_not_matter(order):
    np.testing.assert_equal(
        read(series().iloc[order]).load().arrays(), read(series()).load().arrays()
    )


@pytest.mark.parametrize("drops_row", [False, True])
def test_a_gap_is_filled_from_before_and_is_never_a_target(drops_row):
    frame = series()
    frame.loc[10, "sales"] = np.nan
    source = read(frame.dropna() if drops_row else frame, window=3)
    data = source.load()
    rows = steps_of(source, np.hstack([data.x_train[..., 0], data.y_train])).tolist()
    assert rows[6:9] == [[6, 7, 8, 9], [9, 9, 11, 12], [9, 11, 12, 13]]
    assert "sales is missing at 1 step" in " ".join(source.remarks())


def test_the_baselines_are_the_last_value_and_the_last_season():
    samples = read(series(freq="QS"), horizon=6).load().series.samples("test")
    assert samples.actual[0].tolist() == [1800, 1810, 1820, 1830, 1840, 1850]
    assert samples.last_value[0].tolist() == [1790] * 6
    assert samples.season_ago[0].tolist() == [1760, 1770, 1780, 1790, 1760, 1770]


def test_other_columns_follow_the_target_in_each_step():
    frame = series(price=np.arange(100) % 5 + 0.5, sent=pd.date_range("1990-01-01", periods=100))
    assert read(frame).task == "regression"
    source = read(frame, task="forecast", window=4)
    price = frame.price[:68]
    expected = (price[:4] - price.mean()) / price.std(ddof=0)
    assert source.describe().input_shape == (4, 2)
    np.testing.assert_allclose(source.load().x_train[0, :, 1], expected, rtol=1e-6)
    assert [field.name for field in source.used_fields()] == ["date", "price", "sales"]


def test_several_series_in_one_table_are_refused():
    shops = pd.concat([series(), series().assign(sales=lambda x: x.sales * 2)])
    assert "It is not forecast" in " ".join(read(shops).remarks())
    with pytest.raises(UserError, match=r"100 rows repeat a value of date, such as 2000-01-01"):
        read(shops, task="forecast")


def test_an_hour_that_repeats_once_is_left_out():
    frame = series(freq="h")
    source = read(pd.concat([frame, frame[5:6].assign(sales=0.0)]))
    assert np.array_equal(source.load().x_train, read(frame).load().x_train)
    assert "1 of the rows repeat" in " ".join(source.remarks())


@pytest.mark.parametrize(
    ("frame", "form", "flags", "message"),
    [
        (series(6), None, "", "6 values, which leaves 4 for training"),
        (series(), None, "--window 70", "shorter window"),
        (series(), None, "--window 1", "Window must be a whole number from 2"),
        (series(), None, "--horizon 0", "Horizon must be"),
        (series(), None, "--task forecast --split random", "always split by time"),
        (series(), None, "--task regression --window 5", "--window is only for a forecast"),
        (series(shop=["a", "b"] * 50), None, "--task forecast --group shop", "grouped by shop"),
        (series(shop=["a", "b"] * 50), None, "--horizon 2 --target shop", "shop is a category"),
        (series().drop(range(71, 99, 3)), None, "--horizon 3", "so many gaps"),
        (series(12, "D"), "%d/%m/%Y", "--task forecast", "day or their month first"),
        (series(start="1965-01-01"), "%b-%y", "--task forecast", "century"),
    ],
)
def test_a_series_that_cannot_be_forecast_says_why(app, frame, form, flags, message):
    frame.to_csv("a.csv", index=False, date_format=form)
    assert message in app.error(f"train --data a.csv {flags}")


def test_a_new_series_must_be_long_enough_and_spaced_alike():
    source = read(series(), window=12)
    with pytest.raises(UserError, match="last 12 values of sales, but the series has only 5"):
        continued(source, series(5))
    with pytest.raises(UserError, match="rows are 1 days apart"):
        continued(source, series(50, "D"))


def test_a_new_series_gives_the_window_that_training_would_cut():
    frame = series(price=np.arange(100) % 5 + 0.5)
    source = read(frame, task="forecast")
    assert np.array_equal(continued(source, frame[:99][::-1]).x[0], source.load().x_test[-1])


def test_weights_may_go_on_to_later_rows_but_not_be_scored_on_their_own():
    first = read(series())
    trained = TrainedSamples().after_training_on(first)
    assert not trained.leaks_into(read(series(130), like=first))
    assert not trained.leaks_into(replace(first, window=5).fit())
    assert trained.leaks_into(replace(first, test_fraction=0.4).fit())
    assert trained.leaks_into(read(series(70), like=first))
    shuffled = read(series(), task="regression", split="random")
    assert TrainedSamples().after_training_on(shuffled).leaks_into(first)


def test_another_horizon_resizes_the_last_linear_layer():
    document = make_starter(read(series()))
    repaired, labels = adapt_to_data(replace(document, data=read(series(), horizon=4)))
    assert labels == ["Set fc2 to 4 outputs"] and make_plan(repaired).problems == ()


def test_the_starter_forecasts_alike_at_any_level_and_scale():
    trainer = Trainer(make_starter(BUILT_IN["monthly-sales"].fit()))
    x = trainer.data.dataset.x_test
    moved = trainer.runtime.predict(3 * x - 40)
    np.testing.assert_allclose(moved, 3 * trainer.runtime.predict(x) - 40, atol=1e-3)


def test_a_saved_regression_on_a_date_stays_one(app):
    series().to_csv("a.csv", index=False)
    app("train --data a.csv --task regression --steps 1 --save p.playground")
    app("train p.playground --data a.csv --steps 1 --save p.playground")
    data = project.open_project("p.playground").document.data.describe()
    assert (data.task, data.input_shape) == ("regression", (1,))


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_the_starter_continues_a_trend_and_a_season_through_zero(app, seed):
    steps = np.arange(163)
    frame = series(163, code=[f"secret-{n}" for n in steps])
    frame["sales"] = (5 * steps - 300 + 60 * np.sin(steps * np.pi / 6)).round(2)
    frame[:160].to_csv("a.csv", index=False)
    app.train_and_export(f"a.csv --horizon 3 --seed {seed}")
    Path("a.csv").rename("new.csv")
    rows = app.predict("new.csv")
    assert [row["date"] for row in rows] == ["2013-05-01", "2013-06-01", "2013-07-01"]
    assert [float(row["prediction"]) for row in rows] == pytest.approx(
        list(frame.sales[160:]), abs=3
    )
    assert app("predict p.playground new.csv -o o.csv")["rows"] == 3
    assert app("train p.playground --steps 1")["test_loss"] < 0.01
    with zipfile.ZipFile("p.playground") as archive:
        assert not any(b"secret" in archive.read(name) for name in archive.namelist())


@pytest.mark.slow
@pytest.mark.parametrize("target", ["engine", "torch", "onnx"])
def test_a_forecaster_of_several_columns_exports_and_verifies(app, target):
    frame = series(freq="h", price=np.arange(100) % 5 + 0.5, open=["yes", "no"] * 50)
    frame.assign(date=frame.date.dt.date, hour=frame.date.dt.hour).to_csv("a.csv", index=False)
    app("train --data a.csv --target sales --horizon 2 --steps 3 --save p.playground")
    report = app(f"export p.playground -o out --to {target} --verify")
    assert report["verification"]["outcome"] == "verified"


@pytest.mark.parametrize("zone", ["+02:00", "-05:30", "Z"])
def test_forecast_times_keep_the_series_time_zone(zone):
    hours = pd.date_range("2021-01-01", periods=100, freq="h").strftime(f"%Y-%m-%dT%H:%M:%S{zone}")
    frame = pd.DataFrame({"time": hours, "value": np.sin(np.arange(100.0))})
    reader = read(frame).reader()
    assert reader.read(Path("a.csv")).columns == {"time": [f"2021-01-05T04:00:00{zone}"]}


@pytest.mark.parametrize(("start", "season"), [(0, None), (1949, 4)])
def test_only_numbers_that_could_be_years_have_a_season(start, season):
    assert Spacing.detect(start + np.arange(40) / 4, has_dates=False).season == season
