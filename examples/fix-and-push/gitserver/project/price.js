exports.discounted = (cents, percent) => cents - percent;
