"""One page of figures on how reviewing is going."""

from approvals.review.insights.views import urlpatterns

__all__ = ["urlpatterns"]
