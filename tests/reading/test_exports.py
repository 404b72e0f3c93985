"""Shops' and services' own exports: statuses, flags, orders, guests and lists of items."""

import json
from datetime import datetime

import pandas as pd
import polars as pl
import pytest

from recsys import RecsysError, Upload, load_pairs, load_ratings, preview


def load(text, **options):
    return load_ratings(Upload("r.csv", text.encode()), **options)


def chosen(events):
    """What teaches, as "user:items" for each user."""
    rows = events.counted.frame().group_by("user").agg(pl.col("item").sort().str.join(""))
    return " ".join(sorted(f"{user}:{items}" for user, items in rows.iter_rows()))


def baskets(events):
    return sorted(
        "+".join(events.items["item"].filter(row > 0)) for row in events.baskets.toarray()
    )


@pytest.mark.parametrize(
    ("column", "yes", "no"),
    [
        ("event_type", "Purchase", "IMPRESSION"),
        ("feedback_type", "like", "Not interested"),
        ("feedback", "read", "dislike"),
        ("order_status", "delivered", "cancelled"),
        ("Financial Status", "partially_refunded", "voided"),
        ("status", "open", "Failed"),
        ("status", "On hold", "Trash"),
        ("status", "not shipped", "Shipped - Returned to Seller"),
        ("status", "clicked", "not clicked"),
        ("state", "complete", "canceled"),
        ("Return Status", "Not Returned", "Returned"),
        ("Return Status", "No", "Yes"),
        ("returned", "", "Yes"),
        ("is_cancelled", "false", "true"),
        ("Cancelled at", "", "2024-03-01 10:00"),
        ("refund_date", "NULL", "2024-03-01"),
        ("return_date", "", "2024-03-01"),
        ("returned_at", "0", "1753000000"),
        ("DATERETURNED", "00000000", "20240301"),
        ("Item Return Date (UTC)", "1900-01-01 00:00:00", "2024-03-01 10:00:00 +0000"),
        ("returned", "No", "1 Mar 2024"),
        ("refunded_on", "Not refunded", "01/03/2024"),
        ("refund_timestamp", "12/31/9999", "3/1/2024"),
        ("cancelled", "", "2024-03-01"),
        ("clicked", "1", "0"),
        ("isClick", "True", "False"),
        ("purchased", "1", ""),
        ("label", "1", "0"),
        ("quantity", "2", "0"),
    ],
)
def test_whatever_says_that_a_row_came_to_nothing_is_heeded(column, yes, no):
    events = load(f"user,item,{column}\na,x,{yes}\na,y,{no}\nb,y,{yes}\n")
    assert (chosen(events), events.scale) == ("a:x b:y", None)
    assert "time" not in events.conventions["columns"]
    assert "took" in events.notices[2] or "Left out 1 row" in events.notices[2]


def test_a_status_counts_however_late_it_first_shows():
    rows = "".join(f"u{n},x,paid,\n" for n in range(300))
    events = load(f"user,item,status,refunded\n{rows}a,y,cancelled,\na,z,paid,1\n")
    assert len(events.counted) == 300
    assert "'paid' (301 rows) for had; 'cancelled' (1) for undo" in events.notices[2]


def with_returns(returned, of=10, column="return_date", user="user"):
    """The last rows have a date in the column."""
    rows = (f"u{n},x,2024-03-01,{'2024-03-09' * (n >= of - returned)}\n" for n in range(of))
    return f"{user},item,bought_on,{column}\n" + "".join(rows)


@pytest.mark.parametrize("column", ["return_date", "returned"])
def test_a_few_return_dates_undo_purchases_and_nearly_all_end_loans(column):
    shop, library = load(with_returns(30, 300, column)), load(with_returns(2700, 3000, column))
    assert (len(shop.counted), len(library.counted)) == (270, 3000)
    assert f"In '{column}', took 'returned' (30 rows) for undo" in shop.notices[2]
    assert "loans" in library.notices[2] and "(2,700 rows) for had" in library.notices[3]
    assert {*shop.frame()["time"], *library.frame()["time"]} == {datetime(2024, 3, 1)}


def test_return_dates_that_could_be_either_are_asked_about():
    lent = {"user": "borrower,user", "column": "return_date"}
    few, most = (with_returns(n, **lent).replace("\nu", "\nAnn,u") for n in (2, 6))
    assert len(load(most).counted) == 10
    for text, kept in (with_returns(6), 4), (few, 8):
        with pytest.raises(RecsysError, match=r"'return_date'.*returned=undo.*=had.*meaning="):
            load(text)
        assert len(load(text, meaning="returned=undo").counted) == kept
        assert len(load(text, meaning="returned=had").counted) == 10


@pytest.mark.parametrize("column", ["returned_qty", "Qty Refunded", "quantityCanceled"])
@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize("sign", ["", "-"])
def test_a_line_is_undone_only_if_all_its_units_are(column, dated, sign):
    header, when = f"user,item,quantity,{column}" + ",return_date" * dated, ",2024-03-09" * dated
    rows = f"a,x,3,{sign}1{when}\na,y,2,{sign}2{when}\n" + f"b,y,1,0{',' * dated}\n" * 4
    events = load(f"{header}\n{rows}")
    assert {*events.counted.frame()["user", "item"].rows()} == {("a", "x"), ("b", "y")}
    assert "Other columns" not in events.notices[0]


def test_a_code_for_no_value_is_no_number_of_returned_units():
    events = load(
        "user,item,quantity,returned_qty\na,x,1,-999\na,y,1,1\nb,y,n.k.,0\n",
        missing=["-999", "n.k."],
    )
    assert chosen(events) == "a:x b:y"


def test_a_one_hot_tables_users_are_no_item_wherever_their_column_is():
    rows = "".join(f"2024-03-{n + 1:02},{n % 2},1,{n % 3 // 2},1\n" for n in range(9))
    events = load(f"date,user_id,tea,jam,bun\n{rows}")
    assert (events.users.to_list(), sorted(events.items["item"])) == (
        ["0", "1"],
        ["bun", "jam", "tea"],
    )


def test_a_lines_return_leaves_the_rest_of_an_order_whose_details_are_on_its_first_line():
    lines = "".join(f"{n},u{n},x,paid,\n{n},,y,,{'2024-03-09' * (n == 0)}\n" for n in range(3))
    events = load(f"order_id,user,item,status,return_date\n{lines}")
    assert chosen(events) == "u0:x u1:xy u2:xy"


def test_later_return_dates_mean_what_the_first_did():
    shop, library, unknown = (load(with_returns(n)) for n in (1, 10, 0))
    assert not len(shop.merged(load(with_returns(10), like=shop)).counted)
    assert len(library.merged(load(with_returns(1, 12), like=library)).counted) == 12
    with pytest.raises(RecsysError, match="sent back, or loans"):
        load(with_returns(10), like=unknown)


@pytest.mark.parametrize(
    "column",
    ["return_by", "Return By Date", "due date", "duedate", "expected_return_date", "cancel_before"],
)
def test_a_deadline_undoes_nothing_and_dates_nothing(column):
    events = load(f"user,item,{column}\na,x,\na,y,2024-03-01\nb,y,\n")
    assert chosen(events) == "a:xy b:y" and "time" not in events.conventions["columns"]


def test_a_return_date_beside_a_status_and_a_time_of_return():
    header = "user,item,date,status,return_date,return_time\n"
    rows = "a,x,2024-03-01,refunded,2024-03-09,10:30\n" + "a,y,2024-03-01,paid,,\n" * 2
    events = load(header + rows)
    assert "'returned' (1) for undo" in events.notices[3]
    assert {*events.frame()["time"]} == {datetime(2024, 3, 1)}
    assert chosen(load(header + "a,x,2024-03-01,Returned,2024-03-09,10:30\n")) == "a:x"


def test_the_furthest_step_of_a_row_is_its_kind():
    events = load("user,item,clicked,bought,returned\na,w,0,0,0\na,x,1,0,0\na,y,1,1,0\na,z,1,1,1\n")
    meanings = [events.meaning_of(kind).word for kind in events.frame()["event"]]
    assert meanings == ["shown", "interest", "had", "undo"]


def test_a_rating_outranks_a_status_and_an_unmeasured_kind_its_zeros():
    assert chosen(load("user,item,rating,status\na,x,1,returned\na,y,,returned\n")) == "a:x"
    assert chosen(load("user,item,event,duration\na,x,like,0\na,y,play,0\na,z,play,9\n")) == "a:xz"


def test_stated_meanings_hold_for_kinds_statuses_and_later_events():
    text = "user,item,action,status\na,w,1,ok\na,x,2,ok\na,y,2,On-Hold\na,z,2,returned\n"
    events = load(text, meaning=["1=shown", "on hold=ignore", "Returned=had", "typo=had"])
    assert chosen(events) == "a:xz" and "No row has the kind 'typo'" in events.notices[-1]
    assert chosen(load("user,item,action\nb,w,1\nb,x,2\n", like=events)) == "b:x"


def test_further_events_take_their_meanings_beside_the_models():
    views = load("user,item,event\nb,x,view\n", like=load("user,item,event\na,x,buy\n"))
    assert not views.histories.barred(again=False).any()


INVOICES = (
    "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID\n"
    "1,m,damaged,-3,2024-03-01,0,\n2,m,found,5,2024-03-01,0,\n"
    "3,m,MUG,6,2024-03-02,2.5,17.0\n3,j,JAR,4,2024-03-02,2,17.0\n3,P,POSTAGE,1,2024-03-02,9,17.0\n"
    "4,j,JAR,1,2024-03-03,2,\n4,c,CARRIAGE CLOCK,1,2024-03-03,8,NA\n"
)
RETURNS = "C5,j,JAR,(4),2024-03-09,2,17.0\nC5,m,MUG,1-,2024-03-09,2.5,17.0\n"


def test_invoices_with_returns_guests_stock_notes_and_postage():
    events = load(INVOICES + RETURNS)
    assert chosen(events) == "(guest) 4:cj 17:Pm"
    assert events.items["title"].to_list() == ["POSTAGE", "CARRIAGE CLOCK", "JAR", "MUG"]
    assert events.conventions["where"] == "item NOT IN ('P')"


def test_a_late_return_takes_its_purchase_back_once():
    first = load(INVOICES)
    later = first.merged(load(INVOICES.splitlines(True)[0] + RETURNS, like=first))
    assert later.counted.frame().equals(load(INVOICES + RETURNS).counted.frame())
    assert later.merged(load(INVOICES + RETURNS, like=later)).histories is later.histories


def test_orders_that_differ_only_in_their_number_are_no_repeats():
    events = load("user,item\nann,4\n")
    for order in 1001, 1002, 1001:
        events = events.merged(load(f"user,item,order_id\nann,5,{order}\n", like=events))
    assert chosen(events) == "ann:455"


STOREFRONT = (
    "Name,Email,Financial Status,Paid at,Created at,Lineitem quantity,Lineitem name,Lineitem sku,"
    "Discount Code,Billing Name,Lineitem fulfillment status,Cancelled at,Id\n"
    "#1,a@x.org,paid,2024-04-01,2024-03-01,1,Mug,m,,Ann,fulfilled,,51\n"
    "#1,,,,,1,Jar,j,,,fulfilled,,\n"
    "#2,,paid,2024-04-01,2024-03-02,2,Tin,t,TEN,,pending,,52\n#2,,,,,1,Jar,j,,,pending,,\n"
    "#3,a@x.org,refunded,,2024-03-03,1,Tin,t,,Ann,pending,,53\n#3,,,,,1,Mug,m,,,pending,,\n"
    "#4,b@x.org,paid,,2024-03-04,1,Tin,t,,Bo,pending,2024-03-05,54\n#4,,,,,1,Mug,m,,,pending,,\n"
)


@pytest.mark.parametrize("text", [STOREFRONT, STOREFRONT.replace("#", "EN")])
def test_an_orders_later_lines_take_the_details_of_its_first(text):
    events = load(text)
    assert chosen(events).replace("EN", "#") == "(guest) #2:jt a@x.org:jm"
    assert baskets(events) == ["j+m", "j+t"]
    assert {*events.counted.frame()["time"]} == {datetime(2024, 3, 1), datetime(2024, 3, 2)}
    assert events.items["title"].to_list() == ["Jar", "Mug", "Tin"]
    guesses = preview(Upload("r.csv", text.encode()))[1]
    assert guesses == {"rating": None, "event": None} | events.conventions["columns"]


def test_an_order_that_comes_again_refunded_is_taken_back():
    events = load(STOREFRONT)
    again = load(STOREFRONT.replace("paid", "refunded"), like=events)
    assert chosen(events.merged(again)) == ""


def test_lines_without_a_code_are_not_lost_and_later_files_are_read_alike():
    text = STOREFRONT.replace("Jar,j", "Jar,").replace("Mug,m", "Mug,")
    with pytest.raises(RecsysError, match=r"'Lineitem sku'.* or 'Lineitem name'.*have no id"):
        load(text)
    events = load(text, item_column="Lineitem name")
    assert chosen(load(text, like=events)) == chosen(events) == "(guest) #2:JarTin a@x.org:JarMug"
    assert chosen(load("customer,sku\nc,Tin\n", like=events)) == "c:Tin"


def test_a_placeholder_is_no_item_and_an_abandoned_order_no_purchase():
    events = load("user,item,status\na,x,paid\na,(not set),paid\na,y,Abandoned\n")
    assert (chosen(events), events.meanings["Abandoned"].word) == ("a:xy", "interest")


def test_a_cancelled_order_takes_back_no_other():
    text = "user,item,status,date\na,x,paid,2024-03-01\na,x,cancelled,2024-03-02\n"
    assert chosen(load(text)) == chosen(load(text, event_column="status")) == "a:x"


def test_a_row_of_totals_under_the_orders_is_refused():
    with pytest.raises(RecsysError, match="line 10: 'Total' marks a row of totals"):
        load(STOREFRONT + "Total,,,,,9,,,,,,,\n")


def test_the_status_of_one_line_stays_with_it():
    text = "order_id,user,item,return_status\n1,a,x,returned\n1,a,y,\n2,b,x,\n2,b,y,\n"
    assert chosen(load(text)) == "a:y b:xy"


@pytest.mark.parametrize("nobody", ["", "NA", "guest", "0"])
def test_sessions_stand_in_for_absent_users(nobody):
    rows = "".join(f"{n},{nobody},x\n" for n in range(10, 22))
    events = load(f"session_id,user_id,item_id\n1,{nobody},x\n1,7,y\n2,7,z\n{rows}")
    assert chosen(events) == "".join(f"(guest) {n}:x " for n in range(10, 22)) + "7:xyz"


def test_sessions_are_the_users_where_there_are_no_others():
    events = load("session_id,item_id\n1,x\n1,y\n2,y\n")
    assert (chosen(events), baskets(events)) == ("1:xy 2:y", ["x+y", "y"])


BASKETS = [["oat milk"], ["tea", "jam", "oat milk"], ["jam", "tea"], ["bun", "tea"], ["jam"]] * 2
PADDED = pd.DataFrame([dict(enumerate(items)) for items in BASKETS])
ONE_HOT = pd.Series(BASKETS).str.join("|").str.get_dummies()


def lines(mark=",", start=""):
    return "".join(f"{start.format(n)}{mark.join(items)}\n" for n, items in enumerate(BASKETS))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (lines(), {}),
        (lines("; ").replace("oat milk", "oat\N{NO-BREAK SPACE}milk", 1), {}),
        ("Till 4, March\n\n" + lines("\t"), {}),
        (PADDED.to_csv(index=False, header=False), {}),
        (PADDED.add_prefix("Item ").to_csv(index=False), {}),
        (PADDED.iloc[:, ::-1].to_csv(index=False, header=False), {}),
        (lines(start="T{},"), {"basket_column": 1}),
        ("items\n" + lines("|"), {}),
        ("order,products\n" + "".join(f'{n},"{b}"\n' for n, b in enumerate(BASKETS)), {}),
        (json.dumps([{"order_id": n, "items": b} for n, b in enumerate(BASKETS)]), {}),
        (
            json.dumps(
                [{"name": f"#{n}", "lines": [{"sku": i} for i in b]} for n, b in enumerate(BASKETS)]
            ),
            {},
        ),
        (
            "order_id,product_id,add_to_cart_order\n"
            + "".join(f"{n},{i},{at}\n" for n, b in enumerate(BASKETS) for at, i in enumerate(b)),
            {},
        ),
        (ONE_HOT.to_csv(index=False), {}),
        (ONE_HOT.astype(bool).to_csv(index=False), {}),
        (ONE_HOT.astype(bool).to_csv(lineterminator=",\n"), {}),
        (ONE_HOT.where(ONE_HOT > 0).to_csv(index_label="TID"), {}),
        (ONE_HOT.to_csv(index_label="Transaction"), {}),
        (ONE_HOT.to_csv(index_label="Nr."), {"basket_column": 1}),
        (ONE_HOT.astype(bool).to_json(orient="records"), {}),
    ],
    ids=range(19),
)
def test_baskets_without_users_in_any_form(text, options):
    events = load(text, **options)
    assert baskets(events) == sorted("+".join(sorted(items)) for items in BASKETS)
    assert events.guests.all()


def test_baskets_of_numbers_and_lines_that_start_with_a_label():
    assert baskets(load("1 2 3\n2\n3 1\n2 3 1\n")) == ["1+2+3", "1+2+3", "1+3", "2"]
    with pytest.raises(RecsysError, match=r"'T0'.*basket_column=.*user_column="):
        load(lines(start="T{},"))
    assert "3:buntea" in chosen(load(lines(start="{},"), user_column=1))


def test_a_one_hot_table_may_be_a_frame_have_users_or_come_again():
    events = load_ratings(ONE_HOT.astype(bool))
    assert baskets(events) == baskets(load(lines()))
    for rows, added in (ONE_HOT, 0), (ONE_HOT[1:2], 1):
        assert events.merged(load(rows.to_csv(), like=events)).shape[0] == len(BASKETS) + added
    owned = load(
        "customer,book,game,tea,jam,bun,date\na,1,0,1,0,0,2024-03-01\na,0,0,1,1,0,2024-03-02\n"
    )
    assert (chosen(owned), baskets(owned)) == ("a:bookjamteatea", ["book+tea", "jam+tea"])
    assert owned.dated
    assert chosen(load("user,item_id,new,gift,web\na,1,0,1,0\nb,1,1,1,0\n")) == "a:1 b:1"
    assert baskets(load("101,102,103\n1,0,1\n0,1,1\n")) == ["101+103", "102+103"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c\n" + "1,0,1\n" * 300 + "0,2,1\n", "line 302: '2' is under 'b'"),
        ("user,a,b,c\nu,1,0,1\nv,1,,0\n", "line 3: 'b' has no value.*may be a dislike"),
        ("order,a,b,c\n7,2,0,1\n8,0,1,1\n9,1,0,0\n", "only 0 and 1"),
        ("user,clicked,bought,returned\nu,1,0,0\n", "no item column"),
    ],
    ids=range(4),
)
def test_a_table_that_is_nearly_one_hot_is_refused(text, message):
    with pytest.raises(RecsysError, match=message):
        load(text)


def test_a_file_of_baskets_may_come_again_grown_or_new():
    events = load(lines())
    for text, added in (lines(), 0), (lines() + "tea,jam\n", 1), ("tea,jam,bun\n", 1):
        assert events.merged(load(text, like=events)).shape[0] == len(BASKETS) + added


@pytest.mark.parametrize(
    "text",
    [
        "user,item,last_watch_dt,watched_pct\na,x,2024-03-01 21:30,90\nb,y,2024-03-02,5\n",
        "user,item,TRANSACTION_DT\na,x,1709328600\nb,y,1709337600\n",
        "user,item,birthday,Ship Date,eventdate\n"
        "a,x,1990-01-01,2024-04-01,2024-03-01 21:30\nb,y,1991-01-01,2024-04-01,2024-03-02\n",
        "user,item,event_date,event_timestamp\na,x,20240301,1709328600\nb,y,20240302,1709337600\n",
        "user,item,Datum\na,x,01.03.2024 21:30\nb,y,02.03.2024\n",
        "Date,Time,user,item\n2024-03-01,21:30:00,a,x\n2024-03-02,,b,y\n",
        "Time,Day,user,item\n9:30 PM,2024-03-01,a,x\n12:00 AM,2024-03-02,b,y\n",
        "a,2024-03-01T21:30:00.000Z,x,0\nb,2024-03-02T00:00:00.000Z,y,0\n",
        "1709328600,a,x\n1709337600,b,y\n",
        "user,item,date\n(id),(id),(UTC)\na,x,2024-03-01 21:30\nb,y,2024-03-02\n",
    ],
)
def test_dates_are_found_by_their_values(text):
    expected = [("a", "x", datetime(2024, 3, 1, 21, 30)), ("b", "y", datetime(2024, 3, 2))]
    assert load(text).frame().rows() == expected
    assert load_pairs(Upload("p.csv", text.encode()))["time"][0] == 1709328600


def test_two_artists_songs_of_one_name_are_two_songs_then_and_later():
    header = "user,artist,track_name\n"
    events = load(header + "a,Ash,Home\na,Ash,Rain\nb,Birch,Home\n")
    assert events.items["item"].to_list() == ["Home (Ash)", "Home (Birch)", "Rain"]
    later = load(header + "c,Ash,Home\nc,Ash,Rain\nc,Birch,Rain\n", like=events)
    assert later.frame()["item"].to_list() == ["Home (Ash)", "Rain", "Rain (Birch)"]


def test_the_ids_are_those_that_the_items_file_has():
    text = "user,asin,parent_asin\na,x1,x\nb,x2,x\nb,y,y\n"
    events = load(text, items=pl.DataFrame({"parent_asin": ["x", "y"], "title": ["Mug", "Jar"]}))
    assert chosen(events) == chosen(load(text, like=events)) == "a:x b:xy"
    assert chosen(load(text)) == "a:x1 b:x2y"
