"""One page of figures on how reviewing is going."""

from approvals.web.review.insights.views import urlpatterns

__all__ = ["urlpatterns"]
