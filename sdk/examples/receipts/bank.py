"""Stands in for a bank, for docs/how-to/receipts.md: it pays for whoever has BANK_KEY, and prints that.

python bank.py PORT
"""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


class Bank(BaseHTTPRequestHandler):
    def do_POST(self):
        transfer = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if has_key := self.headers["Authorization"] == f"Bearer {os.environ['BANK_KEY']}":
            print(f"Transferred {transfer['amount']} to {transfer['payee']}", flush=True)
        self.send_response(204 if has_key else 401)
        self.end_headers()


with HTTPServer(("127.0.0.1", int(sys.argv[1])), Bank) as server:
    print("The bank is open.", flush=True)
    server.serve_forever()
