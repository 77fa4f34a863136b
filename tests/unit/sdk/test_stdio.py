import pytest

from hitl_client import _json
from hitl_client._commands import _stdio
from hitl_client._commands._mcp_proxy.child import _read

PING = b'{"jsonrpc":"2.0","id":7,"method":"ping","params":{"n":0.10000000000000000001}}\n'


@pytest.mark.parametrize("line", [PING, b"\xef\xbb\xbf" + PING, PING.replace(b"\n", b"\r\n")])
def test_a_message_is_relayed_with_every_digit(line):
    assert _stdio.encode(_stdio.parse(line)) == PING


@pytest.mark.parametrize(
    ("params", "request_id", "code"),
    [
        (b'{"a":{"b":1,"b":2},"c":{}}', 7, _stdio.INVALID_REQUEST),
        (b'{"a":NaN}', None, _stdio.PARSE_ERROR),
        (b'{"a":"\xff"}', None, _stdio.PARSE_ERROR),
    ],
)
def test_a_message_that_parsers_could_read_differently_is_refused(params, request_id, code):
    with pytest.raises(_stdio.Unreadable) as refused:
        _stdio.parse(b'{"jsonrpc":"2.0","id":7,"method":"ping","params":%s}' % params)
    assert (refused.value.answer["id"], refused.value.answer["error"]["code"]) == (request_id, code)


def test_a_servers_answer_is_read_despite_a_nan_or_a_bad_byte():
    answer = _read(b'{"id":1,"result":[NaN,"\xff",0.10000000000000000001]}')
    assert _json.dumps(answer["result"]) == '[null,"\\ufffd",0.10000000000000000001]'
