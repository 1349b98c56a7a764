"""The suite that staging.py runs in a VM. It knows nothing of engage but where the token is."""

import http.client
import json
import ssl
import unittest
from pathlib import Path

TLS = ssl.create_default_context()
TOKEN = Path("/run/secrets/TOKEN").read_text()


def call(method, path, body=None):
    connection = http.client.HTTPSConnection("staging.example.com", context=TLS)
    try:
        connection.request(method, path, body and json.dumps(body), {"Authorization": "Bearer " + TOKEN})
        response = connection.getresponse()
        return response.status, json.load(response)
    finally:
        connection.close()


class Users(unittest.TestCase):
    def test_the_token_has_a_user(self):
        self.assertEqual(call("GET", "/v1/me"), (200, {"name": "ci"}))


class Orders(unittest.TestCase):
    def test_an_order_is_counted(self):
        _, before = call("GET", "/v1/orders")
        self.assertEqual(call("POST", "/v1/orders", {"item": "lamp"})[0], 201)
        self.assertEqual(call("GET", "/v1/orders"), (200, {"count": before["count"] + 1}))


if __name__ == "__main__":
    unittest.main()
