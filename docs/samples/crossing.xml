<Quote><Symbol>TDDD</Symbol><Price>99.5</Price></Quote>
<Quote><Symbol>TDDD</Symbol><Price>100.5</Price></Quote>
<Quote><Symbol>TDDD</Symbol><Price>102</Price></Quote>
<Quote><Symbol>TDDD</Symbol><Price>98</Price></Quote>
<Quote><Symbol>TDDD</Symbol><Price>101</Price></Quote>
