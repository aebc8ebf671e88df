"""Sends the demo's orders, some of them broken, over and over. Usage: shop.py HOST:PORT TOPIC"""

import sys
import time
from itertools import cycle

from confluent_kafka import Producer

from validator.demo.orders import orders, producer_of

_ORDERS = 10_000
_EACH_SECOND = 100

if __name__ == "__main__":
    servers, topic = sys.argv[1:]
    producer = Producer({"bootstrap.servers": servers})
    for key, value in cycle(orders(_ORDERS)):
        producer.produce(topic, value, key, headers=[("producer", producer_of(value).encode())])
        producer.poll(0)
        time.sleep(1 / _EACH_SECOND)
