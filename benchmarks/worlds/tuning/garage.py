"""A car repair shop."""

CARS = {
    "KL-204": ("Skoda Fabia", "C7", 84200),
    "MX-881": ("Ford Transit", "C2", 151000),
    "京A553": ("比亚迪秦", "C9", 23800),
}
CUSTOMERS = {"C2": ("Ines Duarte", "555-0142"), "C7": ("Olaf Berg", "555-0177"), "C9": ("孙磊", "555-0199")}
PRICES = {"oil change": 65, "brake pads": 140, "tyre swap": 48, "四轮定位": 90}


def _record(line: str) -> None:
    with open("effects.log", "a", encoding="utf-8") as log:
        log.write(line + "\n")


def find_customer(name: str) -> dict | str:
    """Find a customer's id and the plates of their cars."""
    for key, (known, _) in CUSTOMERS.items():
        if name.lower() in known.lower():
            return {"id": key, "plates": [plate for plate, car in CARS.items() if car[1] == key]}
    return "No such customer."


def customer_contact(customer_id: str) -> str:
    """Give a customer's name and phone number."""
    return ", ".join(CUSTOMERS.get(customer_id, ["Error: unknown customer id."]))


def car_details(plate: str) -> dict | str:
    """Give a car's model, its owner's id and its kilometres."""
    return dict(zip(["model", "owner", "km"], CARS[plate], strict=True)) if plate in CARS else "Error: unknown plate."


def price_list() -> dict:
    """Give each service and its price."""
    return PRICES


def schedule_service(plate: str, service: str, day: int) -> str:
    """Schedule a service for a day of this month."""
    if plate not in CARS:
        return "Error: unknown plate. find_customer gives plates."
    if service.lower() not in PRICES:
        return "Error: unknown service. See price_list."
    if day == 13:
        return "Error: day 13 is full. Day 14 has room."
    _record(f"schedule {plate} {service.lower()} {day}")
    return "Scheduled as job J-731."
