"""The shapes of numbers and dates: as patterns that Python and DuckDB both read, and as SQL macros over text."""

from ._sql import literal

# Starts a cell that its file stores as a number, whose point is therefore surely a decimal point.
NATIVE = "\x01"
SPACES = " \t\r\n\u00a0\u202f\u2009\u3000\u200b\ufeff"
_PADDING = SPACES + "`'"  # exports put these marks before a number, to keep it from being rounded
_WIDE, _NARROW = "０１２３４５６７８９．，％（）－−–￥元" + SPACES[4:8], "0123456789.,%()---¥¥    "
_TO_ASCII = str.maketrans(_WIDE, _NARROW)

_BEFORE = r"(?:[A-Z]{0,3}\p{Sc}|[A-Z]{3} )"
_AFTER = r"[\p{L}\p{Sc}\p{So}%‰²³/]{1,6}"
NOT_UNIT = r"[\d.,](?:.*\d)?(?: ?[万亿]+)?|[-+() \x01]"
_DAY, _MONTH = r"\d\d?(?:st|nd|rd|th)?", r"[A-Za-z]{3,9}\.?"
_DATE = r"\d{4} ?[-/.年] ?\d\d? ?[-/.月] ?\d\d?(?: ?[日号])?|\d\d?[-/]\d\d?[-/]\d\d|\d\d?\.\d\d?\.\d\d"
_DATE += rf"|\d\d?[-/.] ?\d\d?[-/.] ?\d{{4}}|{_DAY}[-/ ]{_MONTH}[-/, ]+\d\d(?:\d\d)?|{_MONTH}[- ]{_DAY}[-, ]+\d{{4}}"
_TIME = r"(?:[上下]午 ?)?\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?"
DATE = rf"(?:[A-Z][a-z]+,? )??({_DATE})(?: ?(?:星期|周).)?(?:,?[ T]+({_TIME}) ?(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?"
DIGIT_DATE = r"(?:19|20)\d\d[01]\d[0-3]\d|[345]\d{4}"  # 20240131, or a spreadsheet's count of days
YEAR = r"(?:19|20)\d\d"
MONTH = rf"{YEAR}\.(?:0?[1-9]|1[0-2])|(?:0[1-9]|1[0-2])\.{YEAR}"  # as a number, 2024.10 is 2024.1
# Digits that name something: as a number they would lose a leading zero, a plus sign or their last places.
CODE = r"0\d+|\d{16,}|\+\d{10,}|[12]?\d?\d(?:\.[12]\d\d){3}"


def _number(decimal: str, thousands: str) -> str:
    whole = rf"\d+|[1-9]\d?\d?(?:[{thousands} '’]\d{{3}})+|[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"
    digits = rf"(?:(?:{whole})(?:[{decimal}](?:\d+|-+))?|[{decimal}]\d+)(?:[eE][-+]?\d+| ?[万亿]+)?"
    amount = rf"(?:{_BEFORE} *)?{digits}(?: ?{_AFTER})?"
    stored = rf"{NATIVE}-?\d+(?:\.\d+)?(?:e[-+]\d+)?(?: ?{_AFTER})?"
    return rf"{stored}|(?:[-+] ?)?{amount}|{amount}-|(?:{_BEFORE} *)?\({amount}\)|{_BEFORE} *-{digits}"


NUMBER = {"point": _number(".", ","), "comma": _number(",", ".")}  # by decimal mark


def narrow(cell: str) -> str:
    """The same as the macro _ascii."""
    return cell.strip(_PADDING).translate(_TO_ASCII)


def _number_macros(mark: str, thousands: str) -> str:
    written = r"regexp_extract(v, '[\d.,](?:.*\d)?')"
    digits = f"if(prefix(v, '{NATIVE}'), {written}, regexp_replace({written}, '[{thousands} ''’]', '', 'g'))"
    return rf"""
        CREATE MACRO _{mark}(c) AS list_transform([_ascii(c)], lambda v:
            CASE WHEN regexp_full_match(v, {literal(NUMBER[mark])}) THEN
                if(regexp_matches(v, '^\D*[-(]|[^-.,]-$'), '-', '') || replace({digits}, ',', '.')
                || CASE regexp_extract(v, '\d ?([万亿]+)', 1) WHEN '' THEN '' WHEN '万' THEN 'e4' WHEN '亿' THEN 'e8'
                    ELSE 'e12' END || if(contains(v, '%'), 'e-2', '') END)[1];
        CREATE MACRO {mark}_number(c) AS _{mark}(c::VARCHAR)::DOUBLE;
    """


def _date_macro(order: str, numeric: str) -> str:
    # %Y would take "24" for the year 24, so %y goes first.
    formats = [f"{start} {year}" for start in (numeric, "%d %b", "%d %B", "%b %d", "%B %d") for year in ("%y", "%Y")]
    times = ["%H:%M:%S", "%H:%M", "%H:%M:%S.%n", "%I:%M%p", "%I:%M:%S%p", "%p%I:%M", "%p%I:%M:%S"]
    return rf"""
        CREATE MACRO {order}(c) AS list_transform([_ascii(c::VARCHAR)], lambda v: CASE
            WHEN regexp_full_match(v, {literal(DATE)}) THEN
                if(regexp_matches(_part(v, 1), '^\d{{4}}'), try_strptime(_day(v), '%Y %m %d'),
                    try_strptime(_day(v), {formats}))::DATE
                + if(_part(v, 2) = '', TIME '00:00', try_strptime(_time(v), {times})::TIMESTAMP::TIME)
            WHEN regexp_full_match(v, '{DIGIT_DATE}') THEN
                if(length(v) = 8, try_strptime(v, '%Y%m%d'), DATE '1899-12-30' + try_cast(v AS INT)) END)[1];
    """


MONTH_NAMES = ["%b", "%B", "%b %Y", "%B %Y", "%b-%Y", "%b-%y", "%d %b", "%d-%b", "%b %d", "%B %d", "%d %B"]
_TEXT_MACROS = rf"""
    CREATE MACRO _text(c) AS nullif(nfc_normalize(trim(c, '{SPACES}{NATIVE}')), '');
    CREATE MACRO _ascii(c) AS if(regexp_full_match(c, '[{NATIVE} -~]*'), trim(c, ' `'''),
        translate(trim(c, {literal(_PADDING)}), '{_WIDE}', '{_NARROW}'));
    CREATE MACRO _natural(v) AS (try_strptime(v, {MONTH_NAMES}), regexp_extract(v, '\D({YEAR})$', 1),
        list_transform(regexp_extract_all(v, '\d+|\D+'), lambda x: if(x BETWEEN '0' AND ':', lpad(x, 40, '0'), x)));
"""
_DATE_MACROS = rf"""
    CREATE MACRO _part(v, n) AS regexp_extract(v, {literal(f"^(?:{DATE})$")}, n);
    CREATE MACRO _day(v) AS replace(trim(
        regexp_replace(_part(v, 1), '(?:(\d)(?:st|nd|rd|th))?[-/.,年月日号 ]+', '\1 ', 'g')), 'Sept ', 'Sep ');
    CREATE MACRO _time(v) AS upper(replace(replace(replace(_part(v, 2), ' ', ''), '上午', 'AM'), '下午', 'PM'));
    {_date_macro("day_first", "%d %m")}
    {_date_macro("month_first", "%m %d")}
"""
# Each takes time to make, so it is made once some SQL matches its key.
MACROS = {
    "": _TEXT_MACROS,
    r"_point\(|point_number": _number_macros("point", ","),
    r"_comma\(|comma_number": _number_macros("comma", "."),
    "day_first|month_first": _DATE_MACROS,
}
