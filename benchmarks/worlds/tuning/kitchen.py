"""A restaurant's tables and dishes."""

DISHES = {"lentil soup": (7, ["celery"]), "fish pie": (16, ["fish", "milk"]), "宫保鸡丁": (13, ["花生"])}
BILLS = {4: ["fish pie", "lentil soup"], 9: ["宫保鸡丁", "宫保鸡丁", "lentil soup"]}
GUESTS = {"Hartley": 4, "吴先生": 9}


def _record(line: str) -> None:
    with open("effects.log", "a", encoding="utf-8") as log:
        log.write(line + "\n")


def table_of(guest: str) -> int | str:
    """查询客人坐在几号桌。"""
    return GUESTS.get(guest, "没有这位客人")


def ordered_at(table: int) -> list[str]:
    """查询一桌已点的菜。"""
    return BILLS.get(table, [])


def dish(name: str) -> dict | str:
    """查询一道菜的价格和过敏原。"""
    return dict(zip(["price", "allergens"], DISHES[name], strict=True)) if name in DISHES else "菜单上没有这道菜"


def add_dish(table: int, name: str, portions: int = 1) -> str:
    """给一桌加菜。"""
    if name == "fish pie":
        return "失败：fish pie 已售完"
    _record(f"add {table} {name} {portions}")
    return "已下单"
