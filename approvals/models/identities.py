from django.conf import settings
from django.db import models


class Identity(models.Model):
    """Who a person is at a single sign-on provider. Nothing else links the two: no name, no address."""

    user = models.OneToOneField(
        settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="identity"
    )
    issuer = models.TextField()
    subject = models.TextField()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(name="identity_once", fields=["issuer", "subject"])]

    def __str__(self) -> str:
        return f"{self.subject} at {self.issuer}"
