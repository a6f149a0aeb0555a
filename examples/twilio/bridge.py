"""Joins Twilio's SMS and WhatsApp webhooks to a Baton project. See docs/threads.md."""

import json
import os
import re
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote
from urllib.request import Request, urlopen

from standardwebhooks import Webhook, WebhookVerificationError
from twilio.base.exceptions import TwilioRestException
from twilio.http.http_client import TwilioHttpClient
from twilio.request_validator import RequestValidator
from twilio.rest import Client

THREADS = f"{os.environ['BATON_URL']}/v1/projects/{os.environ['BATON_PROJECT']}/threads"
OWN_THREAD = re.compile(r"\S+ (whatsapp:\S+|\+?[0-9]+)")  # Our address, and then the customer's.
LONGEST_TEXT = 1600  # Twilio's limit for one message.
LARGEST_BODY = 8 << 20

from_twilio = RequestValidator(os.environ["TWILIO_AUTH_TOKEN"])
from_baton = Webhook(os.environ["BATON_WEBHOOK_SECRET"])
twilio = Client(http_client=TwilioHttpClient(timeout=10))  # Reads TWILIO_ACCOUNT_SID and TWILIO_AUTH_TOKEN.
twilio.api.base_url = os.environ.get("TWILIO_API_URL", twilio.api.base_url)
# Baton may deliver a turn twice. With several bridges, keep these in a store that they share.
sent: deque[tuple[str, int]] = deque(maxlen=10_000)


def pass_to_baton(form: dict[str, str]) -> None:
    """The reply comes by webhook, so Twilio never waits for a model."""
    # The thread's name holds both addresses, so the reply needs no table to find its way back.
    thread = quote(f"{form['To']} {form['From']}", safe="")
    channel = "whatsapp" if form["From"].startswith("whatsapp:") else "sms"
    message = {"text": form.get("Body", "").strip() or "(an attachment)", "channel": channel}
    headers = {
        "Authorization": f"Bearer {os.environ['BATON_API_KEY']}",
        "Content-Type": "application/json",
        "Idempotency-Key": form["MessageSid"],
        "Prefer": "respond-async",
    }
    urlopen(Request(f"{THREADS}/{thread}/messages", json.dumps(message).encode(), headers), timeout=14).close()


def pass_to_twilio(delivery: str, thread: str, texts: list[str]) -> None:
    ours, customer = thread.split(" ")
    parts = [text[start : start + LONGEST_TEXT] for text in texts for start in range(0, len(text), LONGEST_TEXT)]
    for number, part in enumerate(parts):
        if (delivery, number) in sent:
            continue
        try:
            twilio.messages.create(from_=ours, to=customer, body=part)
        except TwilioRestException as error:
            # A 400, such as for a customer who has opted out, would fail again and hold up the turns behind it.
            if error.status != 400:
                raise
            print(f"Twilio refused a message with the code {error.code}", flush=True)
        sent.append((delivery, number))


class Bridge(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        handle = {"/twilio": self.take_message, "/baton": self.take_turn}.get(self.path)
        length = self.headers.get("Content-Length", "")
        if not handle or not length.isdecimal() or int(length) > LARGEST_BODY:
            return self.send_error(400)
        try:
            is_signed = handle(self.rfile.read(int(length)))
        except (OSError, TwilioRestException) as error:
            self.log_error("A message could not be passed on: %s", type(error).__name__)
            return self.send_error(502)
        if not is_signed:
            return self.send_error(403)
        self.send_response(200)
        self.send_header("Content-Type", "text/xml")
        self.end_headers()
        self.wfile.write(b"<Response/>")  # Empty TwiML, so Twilio sends nothing by itself.

    def take_message(self, body: bytes) -> bool:
        # The signature covers empty fields too, and the public URL, which a proxy hides from this server.
        form = dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))
        if not from_twilio.validate(os.environ["TWILIO_WEBHOOK_URL"], form, self.headers.get("X-Twilio-Signature", "")):
            return False
        pass_to_baton(form)
        return True

    def take_turn(self, body: bytes) -> bool:
        try:
            turn = from_baton.verify(body, dict(self.headers))["data"]
        except WebhookVerificationError:
            return False
        texts = [message["text"] for message in turn["messages"]]
        if turn["error"]:
            texts.append("Sorry, that did not go through. Please send it again.")
        # The project may also have chats on a page, and other bridges' threads.
        if OWN_THREAD.fullmatch(turn["thread"] or ""):
            pass_to_twilio(self.headers["webhook-id"], turn["thread"], texts)
        return True


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", "3000"))), Bridge)
    print(f"Listening on http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
