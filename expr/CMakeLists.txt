fetchop_add_layer(expr)
target_link_libraries(fetchop_expr PRIVATE $<BUILD_INTERFACE:Boost::headers>
                                           $<BUILD_INTERFACE:FastFloat::fast_float>)
