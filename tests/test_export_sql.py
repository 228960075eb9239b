import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot
from sqlglot import exp

from gpudt.exports.sql import DIALECTS
from test_export_cases import HOSTILE, NAMES, case, unpruned


@pytest.fixture(scope="module")
def postgres():
    """A server of our own, on a Unix socket."""
    psycopg = pytest.importorskip("psycopg")
    folders = [os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    control = shutil.which("pg_ctl", path=os.pathsep.join(folders))
    if not control:
        pytest.skip("PostgreSQL is not installed")
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(*arguments):
            command = [control, "-s", "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder)

        run("init", "-o", "-U test -A trust -E UTF8 --no-locale --no-sync")
        run("start", "-l", f"{folder}/log", "-o", f"-k {folder} -c listen_addresses= -F")
        try:
            yield lambda: psycopg.connect(
                host=folder, user="test", dbname="postgres", cursor_factory=psycopg.RawCursor
            )
        finally:
            run("stop", "-m", "immediate")


class Engine:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def predict(self, tree, rows, types=None):
        """Missing numbers go in as NULL and as NaN by turns."""
        types = {name: self._type(rows[name]) for name in rows} | (types or {})
        declared = ", ".join(f'''"{name.replace('"', '""')}" {t}''' for name, t in types.items())
        self.connection.execute(f"CREATE TABLE t (id INTEGER, {declared})")
        columns = [range(len(rows)), *(self._cells(rows[name]) for name in rows)]
        marks = [f"${i + 1}" if self.dialect != "sqlite" else "?" for i in range(len(columns))]
        if self.dialect == "duckdb":
            marks = [
                f"UNNEST({m}::{t}[])" for m, t in zip(marks, ["INT", *types.values()], strict=True)
            ]
            self.connection.execute(
                f"INSERT INTO t SELECT {', '.join(marks)}", [*map(list, columns)]
            )
        else:
            insert = f"INSERT INTO t VALUES ({', '.join(marks)})"
            self.connection.cursor().executemany(insert, list(zip(*columns, strict=True)))
        found = self.connection.execute(tree.to_sql("t", self.dialect, keep=["id"])).fetchall()
        return [prediction for _, prediction in sorted(found)]

    def _type(self, column):
        if column.dtype.kind in "fM":
            kinds = {"float32": "REAL", "float64": "DOUBLE PRECISION"}
            return kinds.get(column.dtype.name, "TIMESTAMP")
        return "BOOLEAN" if isinstance(column.dropna().iloc[0], bool) else "TEXT"

    def _cells(self, column):
        nan = np.nan if column.dtype.kind == "f" else None
        cells = [x.isoformat() if isinstance(x, pd.Timestamp) else x for x in column.tolist()]
        return [(nan if i % 2 else None) if pd.isna(x) else x for i, x in enumerate(cells)]


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def engine(request):
    connect = {"sqlite": lambda: sqlite3.connect(":memory:"), "duckdb": duckdb.connect}
    connection = (connect.get(request.param) or request.getfixturevalue("postgres"))()
    with closing(connection):
        yield Engine(request.param, connection)


@pytest.mark.parametrize("name", NAMES)
def test_the_query_predicts_what_the_tree_does(engine, name):
    tree, rows = case(name)
    assert engine.predict(tree, rows) == tree.predict(rows).tolist()


def test_every_threshold_and_mean_is_read_back_to_the_bit(engine):
    random = np.random.default_rng(0)
    x = np.sort(random.random(1500)) * 10.0 ** np.repeat([-200, -5, 0, 9, 200], 300)
    tree = unpruned(pd.DataFrame({"x": x}), np.arange(len(x)) / 7, regression=True)
    cuts = tree.tree_.threshold[tree.tree_.n_children > 0]
    rows = pd.DataFrame({"x": [*cuts, *np.nextafter(cuts, np.inf)]})
    assert engine.predict(tree, rows) == tree.predict(rows).tolist()


def test_the_session_time_zone_does_not_move_a_date(engine):
    X = pd.DataFrame({"x": pd.date_range("2021-03-01", periods=12, freq="h", tz="Asia/Tokyo")})
    tree = unpruned(X, np.arange(12) // 2)
    if engine.dialect != "sqlite":
        engine.connection.execute("SET TimeZone = 'America/Denver'")
    assert engine.predict(tree, X, {"x": "TIMESTAMPTZ"}) == tree.predict(X).tolist()


def test_an_enum_column_need_not_list_every_category(engine):
    tree = unpruned(pd.DataFrame({"x": [*"abcd"]}), [0, 1, 0, 1])
    if engine.dialect != "sqlite":
        engine.connection.execute("CREATE TYPE letter AS ENUM ('a', 'b')")
    assert engine.predict(tree, pd.DataFrame({"x": [*"ab"]}), {"x": "letter"}) == [0, 1]


def test_categories_with_one_answer_share_a_test():
    assert case("many_branches").tree.to_sql().count("WHEN") == 3


def test_columns_may_have_the_querys_own_names(engine):
    X = pd.DataFrame({"t": [0.0, 0, 1, 1], "prediction": [0.0, 1, 0, 1]})
    assert engine.predict(unpruned(X, [0, 1, 2, 3]), X) == [0, 1, 2, 3]


def test_a_kept_column_is_unchanged_even_if_it_is_tested():
    query = case("missing_left").tree.to_sql("main.my table", keep="x")
    with duckdb.connect() as connection:
        connection.execute('CREATE TABLE "my table" AS SELECT 9 AS x')
        result = connection.execute(query)
        assert [column[0] for column in result.description] == ["x", "prediction"]
        assert repr(result.fetchall()) == "[(9, 1)]"


def test_sqlite_does_not_take_an_absent_column_for_a_string():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE data (other)")
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            connection.execute(case("close").tree.to_sql(dialect="sqlite"))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_parses_with_users_text_intact(dialect):
    X = pd.DataFrame({HOSTILE[1]: HOSTILE, "when": pd.date_range("2020", periods=len(HOSTILE))})
    by_text = unpruned(X.iloc[:, :1], HOSTILE, splits="multiway").to_sql(dialect=dialect)
    # Athena's queries are Trino's, and older sqlglot misreads their quoting as Athena.
    reader = "trino" if dialect == "athena" else dialect
    (query,) = sqlglot.parse(by_text, read=reader)
    assert {node.name for node in query.find_all(exp.Literal, exp.National)} >= {*HOSTILE}
    assert HOSTILE[1] in {node.name for node in query.find_all(exp.Identifier)}
    by_date = unpruned(X[["when"]], HOSTILE).to_sql(dialect=dialect)
    assert sqlglot.parse_one(by_date, read=reader).named_selects == ["prediction"]


def test_a_tree_too_bushy_for_an_engine_is_refused():
    tree = unpruned(np.arange(2048.0)[:, None], np.arange(2048.0), regression=True)
    with pytest.raises(ValueError, match="nested 11 deep, and tsql allows 10"):
        tree.to_sql(dialect="tsql")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dialect": "excel"}, "dialect must be one of"),
        ({"table": ""}, "must hold names"),
        ({"keep": ["Prediction"]}, "query's own column"),
        ({"keep": ["a\0b"]}, "NUL"),
    ],
)
def test_bad_options_get_a_clear_error(options, message):
    with pytest.raises(ValueError, match=message):
        case("close").tree.to_sql(**options)
