def plain(mail):
    return mail.get_body(["plain"]).get_content()


def settled(cast, url):
    return cast.reviewer.approve(cast.agent.park(callback_url=url))
