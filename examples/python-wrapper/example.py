"""Plays a model's part against picket.yaml, and prints what the model would read."""

import json
import os

from picket import Flow, Stopped

ORDERS = {
    "A-1": {"customer_id": "C-100", "total": 120, "email": "buyer@example.com"},
    "B-7": {"customer_id": "C-200", "total": 80, "email": "other@example.com"},
}

flow = Flow.open(os.environ["PICKET_URL"], os.environ["PICKET_HOST_KEY"], agent="support", principal="u1", scope={"customer": "C-100"})


@flow.tool
def get_order(order_id):
    return ORDERS[order_id]


@flow.tool
def refund(customer_id, amount):
    if amount > 120:
        raise ValueError("more than was paid")
    return {"refunded": amount, "to": customer_id}


for step in (
    lambda: get_order(order_id="A-1"),
    lambda: get_order(order_id="B-7"),
    lambda: refund(amount=900),
    lambda: refund(amount=300),
    lambda: refund(amount=120),
    lambda: flow.answer("I refunded 450."),
    lambda: flow.answer("I refunded 120."),
):
    try:
        print("ok:", json.dumps(step(), separators=(",", ":")))
    except Stopped as stopped:
        print(f"{stopped.outcome}: {stopped}")
