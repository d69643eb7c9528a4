"""Facts about the samples, such as age or batch, as the columns of a regression."""

import pandas as pd

MOST_CODES = 20


def is_measurement(values: pd.Series) -> bool:
    """Numbers and dates are measurements, except a few repeated whole numbers, such as batches."""
    if isinstance(values.dtype, pd.Float64Dtype):  # the file declared a number
        return True
    if values.dtype.kind not in "iuf":
        return values.dtype.kind in "mM"
    repeated = values.nunique() <= min(MOST_CODES, max(2, values.count() // 5))
    return not (repeated and (values.dropna() % 1 == 0).all())


def to_numbers(values: pd.Series) -> pd.Series:
    """A measurement as floats. Dates and durations count days."""
    if values.dtype.kind == "M":
        values = values - pd.Timestamp(0, tz=values.dt.tz)
    return values.dt.total_seconds() / 86_400 if values.dtype.kind == "m" else values.astype(float)


def to_categories(values: pd.Series) -> pd.Series:
    """Categories as text, in which 2 and 2.0 are one batch."""
    return values.astype(object).map(
        lambda value: f"{value:.12g}" if isinstance(value, float) else str(value), "ignore"
    )


def convert_covariates(covariates: pd.DataFrame) -> pd.DataFrame:
    """Each column as floats if it is a measurement, and otherwise as text."""
    columns = {
        str(name): to_numbers(column) if is_measurement(column) else to_categories(column)
        for name, column in covariates.items()
    }
    return pd.DataFrame(columns, covariates.index)
