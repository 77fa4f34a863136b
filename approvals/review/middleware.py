from django.utils.deprecation import MiddlewareMixin


class ReviewMiddleware(MiddlewareMixin):
    pass
