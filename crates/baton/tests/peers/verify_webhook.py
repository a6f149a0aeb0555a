"""Checks a delivery on standard input with the official Standard Webhooks library."""

import json
import sys

from standardwebhooks import Webhook

delivery = json.load(sys.stdin)
secret = delivery["secret"]
Webhook(secret).verify(delivery["body"], delivery["headers"])
if not secret.startswith("whsec_"):
    Webhook(secret.encode()).verify(delivery["body"], delivery["headers"])
