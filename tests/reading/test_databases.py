"""Real databases: files, and servers that the tests start on loopback."""

import getpass
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from datetime import date, datetime
from pathlib import Path

import duckdb
import polars as pl
import pytest

from recsys import Upload, load_items, load_ratings
from tests.reading.test_sources import EVENTS, FRAME, ITEMS, assert_same, expected, failure
from tests.waiting import until

PASSWORD = "s3cr/et@word"
LOGIN = "shop:s3cr%2Fet%40word@127.0.0.1"
PRODUCTS = pl.read_csv(ITEMS.encode())
WRITES = [
    "DELETE FROM items RETURNING *",
    "WITH gone AS (DELETE FROM items RETURNING *) SELECT * FROM gone",
    "WITH one AS (SELECT 1) DELETE FROM items RETURNING *",
    "SELECT * FROM items; COMMIT; DELETE FROM items",
    "SELECT 1; SET SESSION TRANSACTION READ WRITE; DELETE FROM items",
    "SELECT * INTO copied FROM items",
    "/* a note */ DROP TABLE items",
    "/*!50000 CREATE TABLE copied AS */ SELECT * FROM items INTO OUTFILE '{folder}/copy'",
    "SELECT * FROM items INTO OUTFILE '{folder}/copy'",
    "VACUUM INTO '{folder}/copy'",
    "SELECT 1; COPY items TO '{folder}/copy'",
]
CERTIFY = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1 "
    "-addext subjectAltName=IP:127.0.0.1 -keyout db/server.key -out db/server.crt"
)
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"


def require(found, package):
    if not found and os.environ.get("CI") != "true":
        pytest.skip(f"needs Debian's {package}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(autouse=True)
def no_settings_of_the_user(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in [name for name in os.environ if name.startswith(("PG", "MYSQL_"))]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def sqlite(tmp_path_factory):
    path = tmp_path_factory.mktemp("sqlite") / "my shop?.db"
    with closing(sqlite3.connect(path)) as database:
        FRAME.to_pandas().to_sql("events", database, index=False)
        PRODUCTS.to_pandas().to_sql("items", database, index=False)
    return path


@pytest.fixture(scope="module")
def duck(tmp_path_factory):
    path = tmp_path_factory.mktemp("duckdb") / "shop.duckdb"
    with duckdb.connect(path) as database:
        database.from_arrow(FRAME.to_arrow()).create("events")
        database.from_arrow(PRODUCTS.to_arrow()).create("items")
    return path


@pytest.fixture(scope="module")
def postgres():
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    require(programs, "postgresql")
    owner = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        if owner:
            shutil.chown(folder, owner)

        def run(command, *arguments, text=None):
            program, *words = command.split()
            whole = [shutil.which(program, path=programs) or program, *words, *arguments]
            subprocess.run(whole, input=text, text=True, user=owner, cwd=folder, check=True)

        run("initdb db -Uroot -EUTF8 --no-locale -N --auth-host=md5 --auth-local=trust")
        run(CERTIFY)
        run("pg_ctl start -Ddb -llog -o", f"-h 127.0.0.1 -p {port} -k {folder} -F -l")
        try:
            script = f"""CREATE USER shop PASSWORD '{PASSWORD}';
GRANT ALL ON SCHEMA public TO shop;
SET ROLE shop;
CREATE TABLE events (user_id text, item_id bigint, rating numeric(2, 1), rated_at timestamptz);
CREATE TABLE items (item_id numeric, title varchar, price real, in_stock boolean);
CREATE FUNCTION wipe() RETURNS int AS 'DELETE FROM items RETURNING 1' LANGUAGE sql;
SET timezone = 'UTC';
COPY events FROM STDIN CSV HEADER;\n{EVENTS}\\.
COPY items FROM STDIN CSV HEADER;\n{ITEMS}\\.
ALTER USER shop SET timezone = 'Asia/Kolkata';
ALTER USER shop SET DateStyle = 'SQL, DMY';
"""
            run(f"psql -h{folder} -p{port} -Uroot postgres", text=script)
            checked = f"sslmode=verify-full&sslrootcert={folder}/db/server.crt"
            yield f"postgresql://{LOGIN}:{port}/postgres?{checked}"
        finally:
            run("pg_ctl stop -Ddb -mimmediate")


@pytest.fixture(scope="module")
def mysql(tmp_path_factory):
    program = shutil.which("mariadbd", path="/usr/sbin")
    require(program, "mariadb-server-core")
    folder, port = tmp_path_factory.mktemp("mariadb"), free_port()
    options = ["--no-defaults", f"--datadir={folder}/db", f"--user={getpass.getuser()}"]
    options += ["--skip-innodb", "--default-storage-engine=MyISAM", "--skip-name-resolve"]
    subprocess.run(["mariadb-install-db", *options], check=True, capture_output=True)
    (folder / "setup.sql").write_text(f"""SET NAMES utf8mb4;
CREATE DATABASE shop CHARSET utf8mb4;
GRANT ALL ON *.* TO shop@'127.0.0.1' IDENTIFIED BY '{PASSWORD}' REQUIRE SSL;
CREATE TABLE shop.events (user_id text, item_id bigint, rating decimal(2, 1), rated_at datetime);
CREATE TABLE shop.items (item_id int, title text, price double, in_stock bit);
CREATE TABLE shop.visits (user_id text, item_id int, visited_at timestamp);
INSERT INTO shop.visits VALUES ('ann', 1, from_unixtime(1700000000));
GRANT ALL ON *.* TO plain@'127.0.0.1' IDENTIFIED BY 'a#b c';
CREATE FUNCTION shop.wipe() RETURNS int BEGIN DELETE FROM items; RETURN 1; END;
INSERT INTO shop.events VALUES {str(FRAME.rows())[1:-1].replace("None", "NULL")};
INSERT INTO shop.items VALUES {str(PRODUCTS.rows())[1:-1]};
""")
    options += [f"--port={port}", "--bind-address=127.0.0.1", f"--init-file={folder}/setup.sql"]
    subprocess.run(CERTIFY.split(), cwd=folder, check=True, capture_output=True)
    options += [f"--ssl-cert={folder}/db/server.crt", f"--ssl-key={folder}/db/server.key"]
    command = [program, *options, f"--socket={folder}/socket", "--default-time-zone=+05:30"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("ready for connections" in line for line in server.stderr)
            yield f"mysql://{LOGIN}:{port}/shop?ssl_ca={folder}/db/server.crt"
        finally:
            server.kill()


@pytest.fixture(params=["sqlite", "duck", "postgres", "mysql"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("end", ["", ";", " -- all; of them", " WHERE ';' <> '--'; -- done\n"])
def test_a_database_gives_what_the_csv_gives(database, end):
    query = f"-- nightly\nSELECT * FROM events{end}"
    events = load_ratings(database, query=query, items_query="SELECT * FROM items")
    assert_same(events)
    assert events.items.equals(expected().items)


def test_no_query_can_write(database, tmp_path):
    for query in [*WRITES, "SELECT wipe()"]:
        said = failure(database, query=query.format(folder=tmp_path))
        assert "Cannot read" in said or "only ever read" in said
    assert len(load_items(database, query="SELECT * FROM items")) == 2
    assert "Cannot read" in failure(database, query="SELECT * FROM copied")
    assert not list(tmp_path.iterdir())


def test_ctrl_c_stops_a_query(database):
    query = "SELECT sleep(60)" if str(database).startswith("mysql") else ENDLESS
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.5, 10)
            load_ratings(database, query=query)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)
    running = {
        "postgresql": "SELECT pid AS id FROM pg_stat_activity WHERE query ~ 'RECURSIV[E] n'"
        " AND state = 'active'",
        "mysql": "SELECT id FROM information_schema.processlist WHERE state = 'User sleep'",
    }
    if query := running.get(str(database).partition(":")[0]):
        # The server ends the query a moment after it has told the client so.
        until(lambda: not len(load_items(database, query=query)), seconds=30)


@pytest.mark.parametrize("kind", ["sqlite", "duck"])
def test_files_by_any_route(kind, request, tmp_path):
    path = request.getfixturevalue(kind)
    before = path.read_bytes()
    for source in path, Upload("db", before):
        assert_same(load_ratings(source, query="SELECT * FROM events"))
    assert "2 tables (events, items). Say what to read" in failure(path)
    assert "with items_query=" in failure(FRAME, items=path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_sqlite_with_one_table_json_and_full_text(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "shop.db")) as database:
        database.execute("PRAGMA journal_mode = WAL")
        FRAME.to_pandas().to_sql("the events", database, index=False)
        assert_same(load_ratings(f"sqlite://{path}"))
        database.executescript("""CREATE VIRTUAL TABLE notes USING fts5(user, items);
            INSERT INTO notes VALUES ('ann', '["tea", "jam"]'), ('bo', '["oats"]');""")
    query = "SELECT user, value AS item FROM notes('tea'), json_each(items)"
    for source in path, Upload("db", path.read_bytes()):
        assert load_ratings(source, query=query).frame().rows() == [("ann", "jam"), ("ann", "tea")]


def test_sqlites_julian_days_are_dates(sqlite):
    query = "SELECT 'ann' AS user, 'tea' AS item, julianday('2024-01-31 18:30') AS time"
    assert load_ratings(sqlite, query=query).frame()["time"].item() == datetime(2024, 1, 31, 18, 30)


@pytest.mark.parametrize("endings", [[""], ["", "-wal"]])
def test_a_sqlite_file_with_a_log_needs_no_writing_beside_it(tmp_path, monkeypatch, endings):
    (locked := tmp_path / "locked").mkdir()
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.execute("PRAGMA journal_mode = WAL")
        FRAME.to_pandas().to_sql("events", database, index=False)
        if "-wal" not in endings:
            database.execute("PRAGMA wal_checkpoint")
        copies = [shutil.copy(tmp_path / f"shop.db{ending}", locked) for ending in endings]
    access = os.access  # the tests may run as root, whom no permission stops
    monkeypatch.setattr(os, "access", lambda path, mode: path != locked and access(path, mode))
    assert_same(load_ratings(locked / "shop.db"))
    assert sorted(map(str, locked.iterdir())) == copies


@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamptz", "timestamp_ms"])
def test_duckdbs_infinity_is_no_date(duck, kind):
    day = "2024-01-31" + " 00:00:00+00" * (kind == "timestamptz")
    rows = f"('ann', 'a', 'infinity'), ('bo', 'a', '-infinity'), ('cy', 'a', '{day}')"
    query = f"SELECT u AS user, i AS item, t::{kind} AS time FROM (VALUES {rows}) v(u, i, t)"
    times = load_ratings(duck, query=query).frame()["time"].to_list()
    assert times == [None, None, datetime(2024, 1, 31)]


def test_mysqls_timestamp_is_the_same_instant_in_any_zone(mysql):
    events = load_ratings(mysql, query="SELECT * FROM visits")
    assert events.rows.times.tolist() == [1_700_000_000]


@pytest.mark.parametrize(
    ("setting", "encrypted"),
    [("", False), ("ssl-mode=REQUIRED", True), ("ssl", True), ("loose_ssl_mode = disabled", False)],
)
def test_mysqls_option_file_is_read_as_its_own_client_reads_it(mysql, tmp_path, setting, encrypted):
    (tmp_path / "conf.d").mkdir()
    (tmp_path / "conf.d" / "tls.cnf").write_text(f"[client]\n{setting}\n!include ../.my.cnf")
    (tmp_path / ".my.cnf").write_text(f"""!includedir {tmp_path}/conf.d
[client]
socket = {tmp_path}/nothing-listens-here
user=nobody
user=plain # the later one holds
password="a#b c"
[mysqldump]
password=other""")
    address = mysql.replace(LOGIN, "127.0.0.1").partition("?")[0]
    query = "SELECT 1 AS item, variable_value AS cipher FROM information_schema.session_status"
    found = load_items(address, query=f"{query} WHERE variable_name = 'ssl_cipher'").frame
    assert ("cipher" in found.columns and bool(found["cipher"].item())) == encrypted
    assert "certificate" in failure(f"{address}?ssl_mode=VERIFY_CA", query="SELECT 1").lower()


@pytest.mark.parametrize("kind", ["postgres", "duck"])
def test_unusual_types(kind, request):
    uuid, money = "0" * 8 + "-0000" * 3 + "-" + "0" * 12, "money" if kind == "postgres" else "real"
    query = f"""SELECT 12345678901234567890::numeric(20) AS item, interval '90 s' AS wait,
        1234.5::{money} AS price, ARRAY['{uuid}'::uuid] AS kin, '09:00:00+02'::timetz AS opens,
        ARRAY['a, b', 'c'] AS tags, ARRAY[0.5, 1]::real[] AS look, date '2024-01-31' AS added,
        '50%' AS off, NULL AS note"""
    catalogue = load_items(request.getfixturevalue(kind), query=query)
    row = catalogue.frame.row(0, named=True)
    assert [row[name] for name in ("item", "wait", "price", "kin", "opens")] == [
        *("12345678901234567890", 90, 1234.5, [uuid], "09:00:00+02")
    ]
    assert (row["tags"], row["added"], row["off"]) == (["a, b", "c"], date(2024, 1, 31), "50%")
    assert catalogue.vectors["look"].tolist() == [[0.5, 1]]


@pytest.mark.parametrize(
    ("kind", "variable", "file", "text"),
    [
        ("postgres", "PGPASSWORD", ".pgpass", f"*:*:*:shop:{PASSWORD}"),
        ("mysql", "MYSQL_PWD", ".my.cnf", f"[client]\npassword={PASSWORD}"),
    ],
)
def test_the_password_need_not_be_in_the_address(kind, variable, file, text, request, monkeypatch):
    uri = request.getfixturevalue(kind).replace(LOGIN, "shop@127.0.0.1")
    monkeypatch.setenv(variable, "wrong")
    assert "password" in failure(uri, query="SELECT 1")
    monkeypatch.setenv(variable, PASSWORD)
    assert_same(load_ratings(uri, query="SELECT * FROM events"))
    monkeypatch.delenv(variable)
    (Path.home() / file).write_text(text)
    (Path.home() / file).chmod(0o600)
    assert_same(load_ratings(uri, query="SELECT * FROM events"))


@pytest.mark.parametrize("kind", ["postgres", "mysql"])
def test_no_message_shows_the_password(kind, request, capfd):
    uri = request.getfixturevalue(kind)
    events = load_ratings(uri, query="SELECT * FROM events")
    shown = [*events.notices, events.why_no_times, str(events.files)]
    shown += [failure(uri), failure(uri, query="SELECT * FROM absent")]
    shown += [failure(uri, query="SELECT 1 AS a"), failure(FRAME, items=uri), failure(Path(uri))]
    shown += [failure("no" + uri, query="SELECT 1")]
    shown += [failure(uri.replace("%40", "%zz"), query="SELECT 1")]
    assert "s3cr" not in "".join([*shown, *capfd.readouterr()])


@pytest.mark.parametrize(
    "address",
    [
        f"postgresql://shop:{PASSWORD}@127.0.0.1/shop",
        f"postgresql://127.0.0.1/shop?user=shop&password={PASSWORD}",
        f"jdbc:mysql://127.0.0.1;pwd={PASSWORD}",
        f"host=127.0.0.1 password={PASSWORD}",
        f"shop:{PASSWORD}@127.0.0.1/shop",
    ],
    ids=range(5),
)
def test_no_form_of_address_shows_its_password(address):
    shown = failure(address)  # without a query, nothing is contacted
    assert "s3cr" not in shown and "@word" not in shown and "//word" not in shown
