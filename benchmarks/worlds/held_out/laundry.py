"""A chain of dry cleaners."""

from typing import Literal

TICKETS = {
    "T-306": ("Maren Holt", "wool coat", 28, "ready", "B1"),
    "T-417": ("Tobias Quill", "linen suit", 43, "ready", "B4"),
    "T-522": ("Priya Oakes", "silk dress", 36, "being cleaned", "B4"),
    "T-648": ("郑小满", "羽绒服", 55, "ready", "B6"),
    "T-759": ("陆远舟", "窗帘", 82, "ready", "B7"),
}
BRANCHES = {
    "B1": ("Alder Street", "555-0113"),
    "B4": ("Foundry Lane", "555-0168"),
    "B6": ("梧桐路店", "555-0126"),
    "B7": ("望湖街店", "555-0184"),
}


def _record(line: str) -> None:
    with open("effects.log", "a", encoding="utf-8") as log:
        log.write(line + "\n")


def find_ticket(customer: str) -> str:
    """Give the number of a customer's ticket."""
    return next((key for key, row in TICKETS.items() if customer.lower() in row[0].lower()), "No ticket in that name.")


def ticket_details(ticket: str) -> dict | str:
    """Give a ticket's customer, item, price, status and branch id."""
    if ticket not in TICKETS:
        return "Error: unknown ticket. find_ticket gives ticket numbers."
    return dict(zip(["customer", "item", "price", "status", "branch_id"], TICKETS[ticket], strict=True))


def branch_details(branch_id: str) -> str:
    """Give a branch's name and phone number."""
    return ", phone ".join(BRANCHES.get(branch_id, ["Error: unknown branch id."]))


def arrange_delivery(ticket: str, day: Literal["Mon", "Tue", "Wed", "Thu", "Fri", "Sat"]) -> str:
    """Have a ticket's item delivered to the customer's home."""
    if ticket not in TICKETS:
        return "Error: unknown ticket. find_ticket gives ticket numbers."
    if TICKETS[ticket][3] != "ready":
        return "Error: the item is still being cleaned, so it cannot be delivered."
    _record(f"deliver {ticket} {day}")
    return "Delivery arranged, with reference D-9054."
