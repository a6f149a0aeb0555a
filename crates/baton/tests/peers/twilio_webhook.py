"""Plays Twilio: posts the message on standard input, signed by Twilio's own SDK, and prints the answer's status."""

import json
import sys
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from twilio.request_validator import RequestValidator

call = json.load(sys.stdin)
signature = RequestValidator(call["token"]).compute_signature(call["signed_url"], call["form"])
try:
    with urlopen(Request(call["url"], urlencode(call["form"]).encode(), {"X-Twilio-Signature": signature})) as answer:
        print(answer.status)
except HTTPError as error:
    print(error.code)
