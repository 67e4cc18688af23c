import joblib
import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from hotpool import PoolingTransformer, pool


@pytest.fixture
def skewed():
    """Classes that are each other's negatives, which only an odd order can tell apart."""
    random = np.random.default_rng(0)
    labels = np.arange(30) % 2
    signs = 2 * labels - 1
    return [sign * random.exponential(size=(random.integers(3, 9), 8)) for sign in signs], labels


def test_each_row_is_that_sequence_pooled(skewed):
    sequences, _ = skewed
    options = {"order": 3, "operator": "gamma", "strength": 0.3, "center": True}
    found = PoolingTransformer(**options).fit_transform(sequences)
    np.testing.assert_allclose(found, [pool(sequence, **options) for sequence in sequences])


def test_a_three_dimensional_array_is_taken_like_a_list():
    array = np.random.default_rng(0).normal(size=(4, 3, 20)).astype(np.float32)
    transformer = PoolingTransformer(sketch_size=5).fit(array)
    found = transformer.transform(array)
    assert found.shape == (4, 15) and found.dtype == np.float32
    np.testing.assert_array_equal(found, transformer.transform(list(array)))


def test_unit_length_ignores_the_size_of_each_vector():
    array = np.random.default_rng(0).normal(size=(2, 3, 6))
    transformer = PoolingTransformer(unit_length=True, normalize="kappa").fit(array)
    scaled = array * np.array([[0.01], [1], [50]])
    np.testing.assert_allclose(transformer.transform(scaled), transformer.transform(array))


def test_a_grid_search_finds_the_order_that_separates_the_classes(skewed, tmp_path):
    pipeline = make_pipeline(PoolingTransformer(sketch_size=6), LogisticRegression())
    search = GridSearchCV(pipeline, {"poolingtransformer__order": [2, 3]}, cv=3).fit(*skewed)
    assert search.best_params_ == {"poolingtransformer__order": 3}
    assert cross_val_score(search.best_estimator_, *skewed, cv=3).mean() > 0.9
    joblib.dump(search, tmp_path / "search")
    restored = joblib.load(tmp_path / "search")
    np.testing.assert_array_equal(
        restored.predict_proba(skewed[0]), search.predict_proba(skewed[0])
    )


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ([], "no sequence"),
        (np.ones((5, 4)), r"X\[0\] has shape \(4,\), but X must be a list"),
        ([np.ones((2, 4)), np.ones((0, 4))], r"X\[1\] has shape \(0, 4\)"),
        ([np.ones((2, 5))], r"X\[0\] has shape \(2, 5\), expected \(N, 4\)"),
        ([np.ones((2, 4)), np.full((2, 4), np.nan)], r"X\[1\] must hold only finite"),
    ],
)
def test_a_bad_sequence_is_named(samples, message):
    with pytest.raises(ValueError, match=message):
        PoolingTransformer().fit(np.ones((1, 2, 4))).transform(samples)


def test_transforming_needs_a_fit_which_checks_the_size():
    with pytest.raises(NotFittedError):
        PoolingTransformer().transform(np.ones((1, 2, 4)))
    with pytest.raises(ValueError, match="sketch them"):
        PoolingTransformer(order=4).fit(np.ones((1, 2, 400)))


def test_a_generator_is_read_once_and_the_columns_have_names(skewed):
    pipeline = make_pipeline(PoolingTransformer())
    found = pipeline.fit_transform(iter(skewed[0]))
    assert found.shape == (30, len(set(pipeline.get_feature_names_out())))


def test_a_masked_array_is_not_pooled_with_its_masked_rows():
    padded = np.ma.masked_equal([[1.0, 2.0], [0.0, 0.0]], 0)
    for attempt in (pool, lambda array: PoolingTransformer().fit([array])):
        with pytest.raises(ValueError, match="is a masked array"):
            attempt(padded)


def test_a_random_state_seeds_the_sketch():
    first, again, other = (
        PoolingTransformer(sketch_size=2, random_state=np.random.RandomState(seed)).fit_transform(
            np.random.default_rng(0).normal(size=(2, 9, 30))
        )
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again) and not np.allclose(first, other)


def test_a_pandas_column_keeps_its_index_so_that_other_columns_join_the_right_rows():
    pandas = pytest.importorskip("pandas")
    column = pandas.Series(list(np.random.default_rng(0).random((3, 4, 2))), index=[7, 0, 5])
    pooled = PoolingTransformer().set_output(transform="pandas").fit_transform(column)
    assert pooled.index.tolist() == [7, 0, 5]
