import httpx2


def an_ask(**fields):
    return {
        "kind": "refund.issue",
        "title": "Refund order 1042",
        "preview": "Refund 249.50 EUR for order 1042.",
        "payload": {"order": 1042, "amount": 249.5},
        "editable": ["preview.body", "payload.amount"],
        **fields,
    }


def a_run(*asks, **fields):
    return {"workflow": "refunds", "checkpoint": {"step": 1}, "actions": list(asks) or [an_ask()], **fields}


class Api(httpx2.Client):
    """Plain HTTP to /v1, with shorthands that insist on success and return the document."""

    def __init__(self, url, key):
        super().__init__(
            base_url=f"{url}/v1",
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=60,
            limits=httpx2.Limits(max_connections=None),
            verify=False,  # it is plain HTTP, and loading certificates is slow
            trust_env=False,
        )

    def ok(self, path, **body):
        response = self.post(path, json=body)
        assert response.is_success, response.text
        return response.json()

    def read(self, path, **query):
        response = self.get(path, params=query)
        assert response.status_code == 200, response.text
        return response.json()

    def park(self, **fields):
        return self.ok("/actions", **an_ask(**fields))

    def upload(self, data, name="file"):
        response = self.post("/files", params={"name": name}, content=data)
        assert response.status_code == 201, response.text
        return response.json()

    def park_run(self, *asks, **fields):
        return self.ok("/runs", **a_run(*asks, **fields))

    def approve(self, action, **fields):
        return self.ok(f"/actions/{action['id']}/decision", verdict="approve", **fields)

    def reject(self, action, **fields):
        return self.ok(f"/actions/{action['id']}/decision", verdict="reject", **fields)

    def action(self, action, **query):
        return self.read(f"/actions/{action['id']}", **query)

    def run(self, run, **query):
        return self.read(f"/runs/{run['id']}", **query)
