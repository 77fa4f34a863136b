from django.conf import settings
from django.contrib.auth.views import LogoutView
from django.urls import URLPattern, URLResolver, include, path

from approvals.config import password_links
from approvals.config.slack import LINK_PATH
from approvals.delivery.transports.email.smtp import SETTINGS_PATH
from approvals.security import passkeys
from approvals.web.accounts import (
    demo_link,
    devices,
    first_admin,
    invitations,
    notifications,
    own_passkeys,
    passkey_sign_in,
    passwords,
    resets,
    service_worker,
    slack,
)

urlpatterns: list[URLPattern | URLResolver] = [
    path("login/", passwords.SignInView.as_view(), name="login"),
    path("login/demo/", demo_link.follow, name="demo_sign_in"),
    path("login/passkey/", passkey_sign_in.sign_in, name="passkey_sign_in"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path(LINK_PATH, slack.link, name="slack_link"),
    path("setup/", first_admin.create, name="first_admin"),
    path("password/", passwords.ChangePasswordView.as_view(), name="password_change"),
    path(password_links.PATH, invitations.set_password, name="password_set"),
    path("password/reset/", resets.request_link, name="password_reset"),
    path(passkeys.PATH, own_passkeys.page, name="passkeys"),
    path(SETTINGS_PATH, notifications.choose, name="notification_settings"),
    path("devices/", notifications.add_device, name="device_add"),
    path("devices/key/", devices.server_key, name="push_key"),
    path("devices/<int:device_id>/test/", devices.test, name="device_test"),
    path("devices/<int:device_id>/remove/", devices.remove, name="device_remove"),
    path("service-worker.js", service_worker.script, name="service_worker"),
]
if settings.HITL_OIDC_ISSUER:
    urlpatterns.append(path("", include("approvals.web.accounts.oidc")))
