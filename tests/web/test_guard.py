"""Only the user's own tab can reach the page."""

import requests
from werkzeug.test import Client

from imapsort.web.app import create_app
from imapsort.web.guard import AccessGuard
from imapsort.web.runtime import RuntimeRegistry


def test_requests_need_the_token_host_and_origin(harness, quarantine_spam, start_server):
    quarantine_spam(harness, 1)
    harness.write_config()
    body = {"action": "rescue", "idsByFolder": {"Quarantine": [harness.get_record("spam 0").id]}}
    with start_server("ui") as url, requests.Session() as session:
        session.trust_env = False
        origin, review_url = url.rsplit("/", 2)[0], f"{url}account/personal/review"
        rejected = [
            session.get(f"{origin}/"),
            session.get(f"{origin}/wrong/account/personal/"),
            session.get(f"{origin}/%C3%A9/"),
            session.get(url, headers={"Host": "other.example"}),
            session.post(review_url, json=body),
            session.post(review_url, json=body, headers={"Origin": "http://other.example"}),
            session.post(review_url, json=body, headers={"Origin": "null"}),
        ]
        assert [response.status_code for response in rejected] == [403] * 7
        assert session.get(review_url).status_code == 405
        assert harness.find_folders("spam 0") == ["Quarantine"]

        accepted = session.post(review_url, json=body, headers={"Origin": origin})
        assert "default-src 'none'" in accepted.headers["Content-Security-Policy"]
        assert harness.find_folders("spam 0") == ["INBOX"]
        oversized = session.post(f"{url}account/personal/try", {"body": "x" * 1_500_000}, headers={"Origin": origin})
        assert oversized.status_code == 413


def test_launch_token_is_valid_once(config_file):
    guard = AccessGuard(create_app(RuntimeRegistry(config_file)))
    request = {"path": f"/{guard.launch_token}/", "base_url": "http://127.0.0.1:8025"}
    assert Client(guard).get(**request).location == f"/{guard.token}/"
    assert Client(guard).get(**request).status_code == 403
