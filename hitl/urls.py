"""The pages. The API's routes are in `approvals.api.urls`, served without the pages' middleware."""

from django.urls import include, path

from approvals.admin import site

urlpatterns = [
    path("", include("approvals.review.urls")),
    path("", include("approvals.accounts.urls")),
    path("", include("approvals.operations.urls")),
    path("admin/", site.urls),
]
